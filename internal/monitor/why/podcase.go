package why

import (
	"cmp"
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
	if told.IsZero() || !exit.Time.Equal(told) {
		return !told.IsZero() && exit.Time.After(told)
	}
	// Controllers delete a pod in the very second in which it ended. Then the order of sightings decides.
	for _, change := range c.changes() {
		switch {
		case !change.Time.Equal(told):
		case change.State == state.Terminating || change.Part == string(corev1.DisruptionTarget):
			return true
		case change.State == state.Exited && change.Part == exit.Part:
			return false
		}
	}
	return true
}

// life ends when the pod finished, was told to stop or vanished.
func (c *podCase) life() history.Span {
	end := earliest(c.Finished(), c.asked(), c.disrupted().Since)
	if end.IsZero() && (c.isOver() || c.record.Gone) {
		end = cmp.Or(c.when(state.TopicPhase, string(c.Phase)), c.record.Updated)
		if !c.isOver() {
			end = c.record.Updated
		}
	}
	return history.Span{Since: c.Created, Until: end}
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
	case "Preempting":
		found.cause = Preempted
	case "DeadlineExceeded":
		found.cause = TimeLimit
	}
	return found
}
