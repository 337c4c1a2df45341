package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// probeLag is how long after a failed probe the kubelet's kill is expected, given the default grace period.
const probeLag = 45 * time.Second

// lastExit is how a container last ended, whether or not it has been restarted.
func (c *podCase) lastExit(container state.Container) (history.Change, bool) {
	exit := container.Exit
	if exit == nil {
		exit = container.LastExit
	}
	if exit == nil {
		return history.Change{}, false
	}
	return history.Change{Object: c.Ref(), Fact: state.Fact{
		Time: exit.Finished, Topic: state.TopicContainer, Part: container.Name, State: state.Exited, Reason: exit.Reason, Message: exit.Message, ExitCode: int(exit.Code),
	}}, true
}

// goneAtRestart is the reason that containerd gives to a container which it finds dead as it starts.
const goneAtRestart = "Unknown"

// isLostTrack recognises an exit that the runtime or the kubelet made up for a container that it no longer found.
func isLostTrack(exit history.Change) bool {
	return exit.Reason == goneAtRestart || exit.Reason == "ContainerStatusUnknown"
}

func isOwnLimit(eviction string) bool {
	return strings.Contains(eviction, "exceed") && strings.Contains(eviction, "limit")
}

// failure describes the end of a container that was not told to stop.
func (c *podCase) failure(exit history.Change) finding {
	container := c.container(exit.Part)
	logs := "kubectl logs -n " + c.Namespace + " " + c.Name + " -c " + exit.Part
	if !c.isOver() {
		logs += " --previous"
	}
	found := finding{cause: ContainerFailed, level: words.Bad, time: exit.Time}
	if !c.record.Gone {
		found.next = "Read `" + logs + "`."
	}
	switch probe, probed := c.fatalProbe(exit); {
	case exit.Reason == string(OOMKilled):
		found.cause, found.clause, found.next = OOMKilled, container+" was OOM-killed on "+c.Node, "Give it more memory, or make it use less."
		if limit := c.named(exit.Part).MemoryLimit; limit > 0 {
			found.next = fmt.Sprintf("Raise its memory limit of %s, or make it use less.", resource.NewQuantity(limit, resource.BinarySI))
		} else {
			found.clause += c.in.afterPressure(c.Node, exit.Time, corev1.NodeMemoryPressure)
		}
	case exit.Reason == goneAtRestart:
		found.cause, found.blame, found.next = NodeRestarted, nodeRef(c.Node), "Look for the reason in the logs of the node's last boot."
		found.clause = "its node " + c.Node + " restarted, or at least that node's runtime did, and " + container + " did not outlive that"
	case isLostTrack(exit):
		found.cause, found.next = Unknown, "Read the kubelet's log on "+c.Node+"."
		found.clause = container + " vanished from " + c.Node + ", and the history does not show why"
	case exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun":
		meaning := words.Waiting(exit.Reason)
		found.cause, found.clause, found.next = CannotStart, container+" "+meaning.Text+quoted(exit.Message), meaning.Next
	case probed:
		found.cause, found.next = ProbeFailed, "Check the probe, and give it more time if the program is only slow."
		found.clause = container + " was killed for failing a check" + quoted(probe.Message)
	default:
		found.clause = fmt.Sprintf("%s exited with code %d%s on %s%s", container, exit.ExitCode, quoted(words.ExitCode(exit.ExitCode)), c.Node, quoted(exit.Message))
	}
	return found
}

// fatalProbe finds the warning for which the kubelet stopped a container. One that exits with an error of its own was not stopped.
func (c *podCase) fatalProbe(exit history.Change) (history.Change, bool) {
	if exit.ExitCode != 0 && !words.FromOutside(exit.ExitCode) || exit.Reason == string(OOMKilled) {
		return history.Change{}, false
	}
	// Only a container that ignores SIGTERM outlives the probe by a grace period.
	window := skew
	if exit.ExitCode == 128+int(syscall.SIGKILL) {
		window = probeLag
	}
	var last history.Change
	for _, change := range slices.Backward(c.changes()) {
		before := exit.Time.Sub(change.Time)
		switch {
		case before < 0, change.Part != "" && change.Part != exit.Part:
		case change.Reason == "FailedPostStartHook" && before <= window:
			return change, true
		case !isFailureOf(change, state.Liveness, state.Startup):
		case before <= window && isFailureOf(change, c.named(exit.Part).FatalAtOnce...):
			return change, true
		case last.Time.IsZero() && before <= window:
			last = change
		// By default, the kubelet bears with a single failure.
		case !last.Time.IsZero() && last.Time.Sub(change.Time) <= lead:
			return last, true
		}
	}
	return history.Change{}, false
}

func isFailureOf(change history.Change, probes ...state.Probe) bool {
	return change.Reason == "Unhealthy" && slices.ContainsFunc(probes, func(probe state.Probe) bool { return strings.HasPrefix(change.Message, string(probe)) })
}

// named is empty if the pod has no such container.
func (c *podCase) named(name string) state.Container {
	if index := slices.IndexFunc(c.Containers, func(container state.Container) bool { return container.Name == name }); index >= 0 {
		return c.Containers[index]
	}
	return state.Container{}
}

// isLongPast reports whether a container has run for long since its last exit.
func (c *podCase) isLongPast(container state.Container) bool {
	return !container.Running.IsZero() && cmp.Or(c.in.asOf(), c.in.view.Now()).Sub(container.Running) > lead
}

// containerTrouble covers a pod whose containers have ended, but which is not over or did not say why.
func (c *podCase) containerTrouble() (failures []finding) {
	told := !c.Terminating.IsZero() || c.record.Gone && !c.isOver()
	for _, container := range c.Containers {
		exit, ended := c.lastExit(container)
		again := !container.Running.IsZero()
		// What is being started again was not ended by an earlier failure.
		if !ended || c.isLongPast(container) || c.wasStopped(exit) || told && (again || exit.Time.IsZero()) || c.isOver() && container.Sidecar {
			continue
		}
		found := c.failure(exit)
		if exit.ExitCode == 0 && found.cause == ContainerFailed {
			if container.WaitingReason != "CrashLoopBackOff" {
				continue
			}
			found.next = "Keep its program in the foreground, or run it as a Job."
		}
		if again {
			found.level, found.recovered = words.Warning, container.Running
		}
		failures = append(failures, found)
	}
	// A container that is down now matters more than one that has recovered.
	if slices.ContainsFunc(failures, func(f finding) bool { return f.level == words.Bad }) {
		return slices.DeleteFunc(failures, func(f finding) bool { return f.level != words.Bad })
	}
	if len(failures) > 0 && len(c.obstacle()) > 0 {
		return nil
	}
	return failures
}
