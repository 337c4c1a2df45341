package why

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// podCase is the evidence on one pod.
type podCase struct {
	*state.Pod
	in     *Inquiry
	record podRecord
	// noun is what clauses call the pod, and container what they call one of its containers.
	noun      string
	container func(name string) string
	// changes are read only where the last state does not tell enough.
	changes func() []history.Change
}

func (in *Inquiry) podCase(record podRecord, noun string) *podCase {
	return &podCase{
		Pod: record.Object, in: in, record: record, noun: noun,
		container: func(name string) string { return "its container " + name },
		changes: sync.OnceValue(func() []history.Change {
			return in.view.Changes(record.Object.Ref(), history.Always(), maxEvidence)
		}),
	}
}

// place says of a finding that it struck this pod.
func (c *podCase) place(found finding) finding {
	found.node, found.pod = cmp.Or(found.node, c.Node), c.Pod
	if found.cause != None {
		found.blame = cmp.Or(found.blame, c.Ref())
	}
	return found
}

func (c *podCase) isOver() bool { return c.Phase == corev1.PodSucceeded || c.Phase == corev1.PodFailed }

// when returns the time of the first change with a topic and state, or zero.
func (c *podCase) when(topic state.Topic, value string) time.Time {
	for _, change := range c.changes() {
		if change.Topic == topic && change.State == value {
			return change.Time
		}
	}
	return time.Time{}
}

// warned returns the time of the first warning with a reason, or zero.
func (c *podCase) warned(reason string) time.Time {
	for _, change := range c.changes() {
		if change.Topic == state.TopicWarning && change.Reason == reason {
			return change.Time
		}
	}
	return time.Time{}
}

// asked is when its deletion was first asked for, or zero. A monitor that started later saw a later time.
func (c *podCase) asked() time.Time {
	if c.Terminating.IsZero() {
		return time.Time{}
	}
	return earliest(c.Terminating, c.when(state.TopicLife, state.Terminating))
}

// disrupted is the condition with which Kubernetes says that it ends the pod, or the zero value.
func (c *podCase) disrupted() state.Condition {
	if target := c.Condition(corev1.DisruptionTarget); target.Status == corev1.ConditionTrue {
		return target
	}
	return state.Condition{}
}

// wasStopped reports whether a container ended because the pod was told to, in which case it exits with any code.
func (c *podCase) wasStopped(exit history.Change) bool {
	told := earliest(c.asked(), c.disrupted().Since)
	if told.IsZero() || exit.Time.Sub(told).Abs() > skew {
		return !told.IsZero() && exit.Time.After(told)
	}
	// The node's clock is not the API server's, and controllers delete a pod as soon as it ends. So the order of sightings decides.
	var toldAt, exitedAt int64
	for _, change := range c.changes() {
		switch {
		case change.State == state.Terminating, change.Part == string(corev1.DisruptionTarget) && change.Time.Equal(told):
			toldAt = min(cmp.Or(toldAt, change.Sequence), change.Sequence)
		case change.State == state.Exited && change.Part == exit.Part && change.Time.Equal(exit.Time):
			exitedAt = change.Sequence
		}
	}
	if exitedAt > 0 && exitedAt < toldAt {
		return false
	}
	// Both may have come in one sighting, so an earlier exit must also look like a stop.
	return !exit.Time.Before(told) || words.FromOutside(exit.ExitCode)
}

// overBy is when the pod finished, or else when it was seen to be over. It is zero for a pod that is not over.
func (c *podCase) overBy() time.Time {
	// The kubelet gives no time for a container that it has lost track of, as in an eviction.
	if finished := c.Finished(); !finished.IsZero() || !c.isOver() {
		return finished
	}
	return cmp.Or(c.when(state.TopicPhase, string(c.Phase)), c.record.Updated)
}

// life ends when the pod finished, was told to stop or was last seen.
func (c *podCase) life() history.Span {
	finished := c.Finished()
	if finished.IsZero() && c.isOver() {
		finished = c.in.lastSeenBefore(c.overBy())
	}
	end := earliest(finished, c.asked(), c.disrupted().Since)
	if end.IsZero() && c.record.Gone {
		end = c.in.lastSeenBefore(c.record.Updated)
	}
	return history.Span{Since: c.Created, Until: end}
}

// anyStopped reports whether one of its containers ended because the pod was told to.
func (c *podCase) anyStopped() bool {
	return slices.ContainsFunc(c.Containers, func(container state.Container) bool {
		exit, ended := c.lastExit(container)
		return ended && c.wasStopped(exit)
	})
}

// ownEnd is what the kubelet or the containers say of a pod that is over.
func (c *podCase) ownEnd() []finding {
	if !c.isOver() {
		return nil
	}
	if c.Phase == corev1.PodFailed && c.Reason != "" && c.Reason != "NodeLost" {
		return []finding{c.endedByKubelet()}
	}
	var failures []finding
	byItself := true
	for _, container := range c.Containers {
		exit, ended := c.lastExit(container)
		switch {
		// The kubelet stops the sidecars once the others are done.
		case !ended, container.Sidecar:
		case exit.Reason != string(OOMKilled) && c.wasStopped(exit), isLostTrack(exit):
			byItself = false
		case c.Phase == corev1.PodFailed && (exit.ExitCode != 0 || exit.Reason == string(OOMKilled)) && !c.wasStopped(exit):
			failures = append(failures, c.failure(exit))
		}
	}
	if c.Phase == corev1.PodSucceeded && byItself {
		return []finding{{cause: None, predicate: "completed", time: c.Finished()}}
	}
	return failures
}

func (c *podCase) endedByKubelet() finding {
	meaning := words.PodReason(c.Reason)
	found := finding{cause: PodFailed, level: meaning.Level, clause: c.noun + " " + meaning.Text + quoted(cmp.Or(c.Message, c.Reason)), next: nextFor(meaning, c.Ref()), time: c.life().Until}
	switch c.Reason {
	case "Evicted":
		pressure := ""
		// A pod that overran a limit of its own was not evicted for the node's sake.
		if c.disrupted().Reason == corev1.PodReasonTerminationByKubelet && !isOwnLimit(c.Message) {
			pressure = c.in.afterPressure(c.Node, found.time.Add(time.Second), "")
		}
		found.cause, found.clause = Evicted, c.noun+" was evicted from "+c.Node+pressure+quoted(c.Message)
		// The kubelet warns before it stops the containers, and the job may fail before the pod is seen to.
		if warned := c.warned(c.Reason); !warned.IsZero() {
			found.late = max(0, found.time.Sub(warned))
		}
	case "Preempting":
		found.cause = Preempted
	case "DeadlineExceeded":
		found.cause = TimeLimit
	}
	return found
}
