package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/slurm"
)

type podRecord = history.Record[*state.Pod]

func (in *inquiry) pod(id string) (*Answer, error) {
	record, err := in.findPod(id)
	if err != nil {
		return nil, err
	}
	pod := record.Object
	c := in.podCase(record, "it", time.Time{})
	in.show(pod.Ref())
	in.showTrouble(in.kubeMachine(pod.Node), around(pod.Created, c.ended()))
	for _, job := range history.Linked[*state.Job](in.view, slurm.ParentID(pod.JobID)) {
		if job.Object.Is(pod.JobID) {
			in.show(job.Object.Ref())
		}
	}
	subject := pod.Ref()
	found, explained := c.diagnose()
	switch {
	case explained && found.cause == Deleted:
		return found.answer(subject, subject.String()+strings.TrimPrefix(found.clause, "it")+", and the history does not show by whom or why"), nil
	case explained:
		return found.answer(subject, fmt.Sprintf("%s %s because %s", subject, c.outcome(found), found.clause)), nil
	case pod.Phase == corev1.PodSucceeded:
		return finding{cause: None, node: pod.Node}.answer(subject, subject.String()+" completed"), nil
	case record.Gone:
		return finding{cause: Unknown}.answer(subject, subject.String()+" left the monitor's sight, and the history does not show what became of it"), nil
	case pod.Phase == corev1.PodRunning:
		return finding{cause: None, node: pod.Node}.answer(subject, subject.String()+" is running on "+pod.Node), nil
	}
	return finding{cause: Unknown, node: pod.Node}.answer(subject, fmt.Sprintf("%s %s, and the history does not show why", subject, c.outcome(found))), nil
}

// findPod picks the latest pod of a name, but does not choose between namespaces.
func (in *inquiry) findPod(id string) (podRecord, error) {
	namespace, name, qualified := strings.Cut(id, "/")
	if !qualified {
		namespace, name = "", id
	}
	records := append(history.Keyed[*state.Pod](in.view, id), history.Named[*state.Pod](in.view, name)...)
	records = slices.DeleteFunc(records, func(r podRecord) bool { return qualified && r.Object.Namespace != namespace })
	if len(records) == 0 {
		return podRecord{}, in.unheardOf(state.KindPod, id)
	}
	var names, uids []string
	for _, record := range records {
		names, uids = append(names, record.Object.Namespace+"/"+record.Object.Name), append(uids, record.Object.UID)
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 1 {
		return podRecord{}, fmt.Errorf("several namespaces have had a pod %q: ask for one of %s", name, state.List(names))
	}
	if len(uids) > 1 {
		in.notes = append(in.notes, "This is the latest pod of that name. Ask for an earlier one by its UID: "+state.List(uids[1:])+".")
	}
	return records[0], nil
}

// podCase is the evidence on one pod.
type podCase struct {
	*inquiry
	*state.Pod
	gone bool
	// noun is what clauses call the pod.
	noun string
	// until, unless it is zero, hides the ends of containers that came later.
	until   time.Time
	changes []history.Change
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
	c.changes = append(c.changes, in.view.Changes(c.Ref(), span, maxSteps)...)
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
		stopped := !c.Terminating.IsZero() && !change.Time.Before(c.Terminating) && change.Reason != string(OOMKilled)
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
	if failure.Time.IsZero() || c.Phase == corev1.PodSucceeded && c.Terminating.IsZero() || restarted && horizon.Sub(failure.Time) > lead {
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
	if finished := c.Finished(); at.IsZero() || !finished.IsZero() && finished.Before(at) {
		return finding{}, false
	}
	return finding{cause: Deleted, time: at, clause: c.noun + " was deleted before it finished"}, true
}
