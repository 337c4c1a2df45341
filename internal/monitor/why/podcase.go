package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// podCase is the evidence on one pod.
type podCase struct {
	*inquiry
	*state.Pod
	gone bool
	// noun is what clauses call the pod.
	noun string
	// until, unless it is zero, hides the ends of containers that came later.
	until time.Time
	// stopping is the second from which containers ended because they were told to, or zero.
	stopping time.Time
	changes  []history.Change
}

func (in *inquiry) podCase(record podRecord, noun string, until time.Time) podCase {
	c := podCase{inquiry: in, Pod: record.Object, gone: record.Gone, noun: noun, until: until}
	// The last state's own facts outlive the retention of changes.
	for _, fact := range c.Facts() {
		if !fact.Time.IsZero() {
			c.changes = append(c.changes, history.Change{Fact: fact})
		}
	}
	span := history.Always()
	if !until.IsZero() {
		span.Until = until.Add(lead)
	}
	recorded := in.view.Changes(c.Ref(), span, maxSteps)
	c.changes, c.stopping = append(c.changes, recorded...), c.Terminating
	// Controllers delete a pod in the very second in which it ended. Then the order of sightings decides.
	if asked := slices.IndexFunc(recorded, func(change history.Change) bool { return change.State == state.Terminating }); asked > 0 &&
		slices.ContainsFunc(recorded[:asked], func(change history.Change) bool {
			return change.State == state.Exited && change.Time.Equal(c.Terminating)
		}) {
		c.stopping = c.stopping.Add(time.Second)
	}
	slices.SortStableFunc(c.changes, func(a, b history.Change) int { return a.Time.Compare(b.Time) })
	return c
}

// diagnose tries the explanations from the most to the least telling.
func (c podCase) diagnose() (finding, bool) {
	for _, explain := range []func() (finding, bool){c.disrupted, c.lostNode, c.rejected, c.failedContainer, c.stuck, c.deleted} {
		if found, explained := explain(); explained {
			found.node, found.pod = c.Node, c.Pod
			return found, true
		}
	}
	return finding{}, false
}

func (c podCase) outcome(found finding) string {
	switch {
	case c.Phase == corev1.PodFailed:
		return "failed"
	case c.gone || !c.Terminating.IsZero() || c.Phase == corev1.PodSucceeded:
		return "ended"
	case found.cause == NodeLost || found.cause == NodeNotReady:
		return "is out of reach"
	case c.Phase == corev1.PodRunning && (found.cause == OOMKilled || found.cause == ContainerFailed):
		return "had a failure"
	}
	return "is not running"
}

// when returns the time of the last change with a topic and state, or zero.
func (c podCase) when(topic state.Topic, value string) time.Time {
	for _, change := range slices.Backward(c.changes) {
		if change.Topic == topic && change.State == value {
			return change.Time
		}
	}
	return time.Time{}
}

// ended returns when the pod finished or vanished, or zero.
func (c podCase) ended() time.Time {
	return cmp.Or(c.Finished(), c.when(state.TopicPhase, string(corev1.PodFailed)), c.when(state.TopicLife, string(state.Deleted)))
}

func (c podCase) condition(name corev1.PodConditionType, status corev1.ConditionStatus) state.Condition {
	for _, condition := range c.Conditions {
		if condition.Type == string(name) && condition.Status == status {
			return condition
		}
	}
	return state.Condition{}
}

func (c podCase) disrupted() (finding, bool) {
	target := c.condition(corev1.DisruptionTarget, corev1.ConditionTrue)
	if finished := c.Finished(); !finished.IsZero() && finished.Before(target.Since) && c.Reason == "" {
		return finding{}, false // It was over before anybody disturbed it.
	}
	at := cmp.Or(target.Since, c.ended())
	evicted := c.noun + " was evicted from " + c.Node
	switch {
	case c.Reason == "Evicted":
		return finding{cause: Evicted, time: at, clause: evicted + c.afterPressure(c.Node, at, "") + quoted(c.Message)}, true
	case target.Reason == "EvictionByEvictionAPI":
		return finding{cause: Evicted, time: at, clause: evicted + " through the Eviction API, as kubectl drain does"}, true
	case target.Reason == corev1.PodReasonPreemptionByScheduler || c.Reason == "Preempting":
		return finding{cause: Preempted, time: at, clause: c.noun + " was preempted on " + c.Node + quoted(target.Message)}, true
	case target.Reason == "":
		return finding{}, false
	}
	if found, lost := c.outageAt(c.Node, at, 0); lost {
		return found, true
	}
	return finding{cause: Evicted, time: at, clause: evicted + quoted(cmp.Or(target.Message, target.Reason))}, true
}

func (c podCase) lostNode() (finding, bool) {
	// A kubelet that is not ready still reports, so an OOM kill or a success is the pod's own.
	failure, _ := c.failedContainer()
	if c.Phase == corev1.PodSucceeded || failure.cause == OOMKilled && c.Phase == corev1.PodFailed {
		return finding{}, false
	}
	found, lost := c.outageAt(c.Node, c.ended(), 0)
	if !lost && !c.Terminating.IsZero() {
		found, lost = c.outageAt(c.Node, c.Terminating, 0)
	}
	return found, lost && (c.ended().IsZero() || !found.time.Before(c.Created))
}

// rejected covers the reasons that the kubelet gives for a whole pod, such as DeadlineExceeded.
func (c podCase) rejected() (finding, bool) {
	found := finding{cause: PodFailed, time: c.ended(), clause: "the kubelet ended " + c.noun + " with " + c.Reason + quoted(c.Message)}
	if c.Reason == "DeadlineExceeded" {
		found.cause = TimeLimit
	}
	return found, c.Phase == corev1.PodFailed && c.Reason != ""
}

func (c podCase) failedContainer() (finding, bool) {
	var failure history.Change
	restarted := false
	for _, change := range c.changes {
		// Containers that are told to stop exit with any code.
		stopped := !c.stopping.IsZero() && !change.Time.Before(c.stopping) && change.Reason != string(OOMKilled)
		switch {
		case change.Topic != state.TopicContainer, !c.until.IsZero() && change.Time.After(c.until):
		case change.State == state.Started && change.Part == failure.Part && change.Time.After(failure.Time):
			restarted = true
		case change.State != state.Exited, stopped:
		case failure.Reason == string(OOMKilled) && change.Part != failure.Part && !restarted:
			// The other containers only followed.
		case change.ExitCode != 0 || change.Reason == string(OOMKilled):
			failure, restarted = change, false
		}
	}
	horizon := cmp.Or(c.until, c.Terminating, c.ended())
	if failure.Time.IsZero() || c.Phase == corev1.PodSucceeded && !c.interrupted() || restarted && horizon.Sub(failure.Time) > lead {
		return finding{}, false
	}
	container := "its container " + failure.Part
	if failure.Reason == string(OOMKilled) {
		clause := container + " was OOM-killed on " + c.Node + c.afterPressure(c.Node, failure.Time, corev1.NodeMemoryPressure)
		return finding{cause: OOMKilled, time: failure.Time, clause: clause}, true
	}
	clause := fmt.Sprintf("%s exited with code %d on %s%s", container, failure.ExitCode, c.Node, quoted(failure.Message))
	return finding{cause: ContainerFailed, time: failure.Time, clause: clause}, true
}

// stuck explains a pod that never got to run.
func (c podCase) stuck() (finding, bool) {
	if scheduled := c.condition(corev1.PodScheduled, corev1.ConditionFalse); scheduled.Type != "" {
		return finding{cause: Unschedulable, time: scheduled.Since, clause: "no node takes " + c.noun + quoted(cmp.Or(scheduled.Message, scheduled.Reason))}, true
	}
	var found finding
	for _, change := range c.changes {
		routine := change.Reason == "ContainerCreating" || change.Reason == "PodInitializing" || change.Reason == "FailedScheduling"
		switch {
		case change.State == state.Started:
			found = finding{}
		case routine:
		case change.State == state.Waiting:
			found = finding{cause: CannotStart, time: change.Time, clause: "its container " + change.Part + " cannot start: " + change.Reason + quoted(change.Message)}
		case change.Topic == state.TopicWarning && found.cause == "" && c.when(state.TopicContainer, state.Started).IsZero():
			found = finding{cause: CannotStart, time: change.Time, clause: c.noun + " cannot start: " + change.Reason + quoted(change.Message)}
		}
	}
	return found, found.cause != "" && c.Phase != corev1.PodSucceeded
}

func (c podCase) deleted() (finding, bool) {
	at := cmp.Or(c.Terminating, c.when(state.TopicLife, string(state.Deleted)))
	return finding{cause: Deleted, time: at, clause: c.noun + " was deleted before it finished"}, !at.IsZero() && c.interrupted()
}

// interrupted reports whether the pod is not known to have finished by itself.
func (c podCase) interrupted() bool {
	if finished := c.Finished(); !finished.IsZero() {
		return !c.stopping.IsZero() && !finished.Before(c.stopping)
	}
	return c.Phase != corev1.PodSucceeded || !c.stopping.IsZero()
}
