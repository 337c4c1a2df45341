package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// aftermath is how long after an end trouble is still shown as context.
const aftermath = 5 * time.Minute

// showAround sorts a machine's trouble near the end of a life, with its recoveries, into the cause's timeline and mere context.
func (r *report) showAround(m Machine, life history.Span, found finding) {
	within := history.Span{Since: life.Since.Add(-lead), Until: history.Always().Until}
	if !life.Until.IsZero() {
		within.Until = life.Until.Add(aftermath)
	}
	var objects []state.Object
	if m.Kube.Object != nil {
		objects = append(objects, m.Kube.Object)
	}
	if m.Slurm.Object != nil {
		objects = append(objects, m.Slurm.Object)
	}
	if m.Slurmd.Object != nil {
		objects = append(objects, m.Slurmd.Object)
	}
	blamed := slices.ContainsFunc(objects, func(object state.Object) bool { return object.Ref() == found.blame })
	for _, object := range objects {
		r.sources = append(r.sources, object.Kind())
		for _, change := range r.troubleOf(object, within, cmp.Or(life.Until, r.asOf()).Add(-lead)) {
			switch {
			case isJoining(m.Kube.Object, change.Fact):
			case blamed && belongsTo(found.cause, change), change.Topic == state.TopicCondition && strings.Contains(found.clause, " after "+change.Part):
				r.timeline = append(r.timeline, change)
			default:
				r.context = append(r.context, change)
			}
		}
	}
}

// troubleOf lists an object's bad signs that had not passed by a moment, and their passing.
func (r *report) troubleOf(object state.Object, within history.Span, recent time.Time) (shown []history.Change) {
	var changes []history.Change
	// What has been wrong for longer is known from the last state.
	for _, fact := range object.Facts() {
		if !fact.Time.IsZero() && fact.Time.Before(within.Since) && (fact.Topic == state.TopicCondition || fact.Topic == state.TopicSlurmReason) {
			changes = append(changes, history.Change{Object: object.Ref(), Fact: fact})
		}
	}
	node, _ := object.(*state.Node)
	troubled := map[string]bool{}
	for _, change := range append(changes, r.view.Changes(object.Ref(), within, maxEvidence)...) {
		side := string(change.Topic) + change.Part
		isEvent := change.Topic == state.TopicWarning || change.Topic == state.TopicContainer
		was := troubled[side]
		troubled[side] = IsTrouble(change) && !isJoining(node, change.Fact) && !isEvent
		switch old := change.Time.Before(recent); {
		case troubled[side], isEvent && IsTrouble(change) && !old:
			shown = append(shown, change)
		case was && old:
			shown = slices.DeleteFunc(shown, func(earlier history.Change) bool {
				return string(earlier.Topic)+earlier.Part == side || change.Topic == state.TopicSlurm && earlier.Topic == state.TopicSlurmReason
			})
		case was:
			shown = append(shown, change)
		}
	}
	return shown
}

// belongsTo reports whether a change on the machine that is to blame is a part of the cause.
func belongsTo(cause Cause, change history.Change) bool {
	drain := change.State == state.Drain || change.Topic == state.TopicSlurm && outOfService(slurm.NodeState(change.State)) == SlurmDrain
	switch {
	case change.Object.Kind == state.KindSlurmNode:
		return drain == (cause == SlurmDrain)
	case change.Object.Kind == state.KindPod:
		return cause != SlurmDrain && cause != SlurmNodeDown
	case change.Topic == state.TopicLife:
		return cause == NodeDeleted
	}
	return (cause == NodeLost || cause == NodeNotReady || cause == NodeRestarted) && (change.Part == string(corev1.NodeReady) || change.Reason == "Rebooted")
}

// IsTrouble reports whether a change of a Kubernetes or Slurm node, or of a slurmd's pod, is a bad sign.
func IsTrouble(change history.Change) bool {
	switch change.Topic {
	case state.TopicCondition:
		if change.Object.Kind == state.KindPod {
			return change.Part == string(corev1.DisruptionTarget) && change.State == string(corev1.ConditionTrue)
		}
		return state.Condition{Type: change.Part, Status: corev1.ConditionStatus(change.State)}.Trouble()
	case state.TopicSlurm:
		return outOfService(slurm.NodeState(change.State)) != None
	case state.TopicContainer:
		return change.State == state.Exited && change.ExitCode != 0
	case state.TopicPhase:
		return change.State == string(corev1.PodFailed)
	case state.TopicWarning:
		// A kubelet says these whenever it starts.
		return change.Reason != "InvalidDiskCapacity" && change.Reason != "CgroupV1"
	}
	return change.State != state.Created && change.State != state.Schedulable
}

// describe adds to a node's bad condition what it means.
func describe(change history.Change) string {
	if change.Object.Kind != state.KindNode || change.Topic != state.TopicCondition || !IsTrouble(change) {
		return change.Text()
	}
	meaning := words.NodeCondition(state.Condition{Type: change.Part, Status: corev1.ConditionStatus(change.State)})
	return meaning.Text + ": " + change.Text()
}
