package why

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// maxEvidence is the most changes of one object that are read for a verdict.
const maxEvidence = 1000

// unready describes a node whose Ready condition is not true.
func unready(node string, ready state.Condition) finding {
	meaning := words.NodeCondition(ready)
	found := finding{cause: NodeLost, level: meaning.Level, predicate: meaning.Text, next: meaning.Next, blame: nodeRef(node), node: node, time: ready.Since, lasts: true}
	if ready.Status != corev1.ConditionUnknown {
		found.cause, found.predicate = NodeNotReady, found.predicate+quoted(ready.Message)
	}
	return found
}

// ofItsNode turns what is said of a node into a cause for something on it.
func ofItsNode(found finding, name string) finding {
	found.clause, found.predicate = "its node "+name+" "+found.predicate, ""
	return found
}

// outagesDuring lists the times in which a Kubernetes node was not ready. For a life that goes on, only the present one can matter.
func (in *Inquiry) outagesDuring(name string, life history.Span) []finding {
	node := in.kubeNode(name).Object
	if node == nil {
		return nil
	}
	var present []finding
	if ready := readiness(node); ready.Type != "" && ready.Trouble() {
		present = []finding{ofItsNode(unready(name, ready), name)}
	}
	if life.Until.IsZero() {
		return present
	}
	return slices.Clone(remember(in.outages, name, func() (outages []finding) {
		ongoing := false
		for _, change := range in.view.ChangesOn(node.Ref(), state.TopicCondition, string(corev1.NodeReady), history.Always(), maxEvidence) {
			ready := state.Condition{Type: change.Part, Status: corev1.ConditionStatus(change.State), Message: change.Message, Since: change.Time}
			switch {
			case !ready.Trouble():
				// What happened meanwhile is reported only as the node comes back.
				for index := len(outages) - 1; index >= 0 && outages[index].until.IsZero(); index-- {
					outages[index].until = change.Time.Add(skew)
				}
				ongoing = false
			case isJoining(node, change.Fact), ongoing && ready.Status != corev1.ConditionUnknown:
			default:
				outages, ongoing = append(outages, ofItsNode(unready(name, ready), name)), true
			}
		}
		// The present state outlives the retention of changes.
		if !ongoing {
			outages = append(outages, present...)
		}
		return outages
	}))
}

// deletionOf finds that a node is gone from Kubernetes.
func (in *Inquiry) deletionOf(name string) []finding {
	node := in.kubeNode(name)
	if !node.Gone {
		return nil
	}
	return []finding{{
		cause: NodeDeleted, level: words.Warning, clause: "its node " + name + " was deleted from Kubernetes",
		blame: nodeRef(name), node: name, time: node.Updated, late: skew, lasts: true,
	}}
}

// afterPressure says which pressure on the node came shortly before a moment, if any.
func (in *Inquiry) afterPressure(node string, moment time.Time, only corev1.NodeConditionType) string {
	within := history.Span{Since: moment.Add(-lead), Until: moment}
	for _, change := range slices.Backward(in.view.ChangesOn(nodeRef(node), state.TopicCondition, string(only), within, maxEvidence)) {
		if strings.HasSuffix(change.Part, "Pressure") && IsTrouble(change) {
			return ", " + state.Duration(moment.Sub(change.Time)) + " after " + change.Part
		}
	}
	return ""
}

// downing is Slurm setting a node down.
type downing struct {
	finding
	slurmNode string
	// unasked is set if Slurm did so by itself, because the node fell silent or came back empty.
	unasked bool
}

// pollLag is how long after it a change of a Slurm node is noticed, at the default interval.
const pollLag = 15 * time.Second

// downings lists when a Slurm node went down during a span, or shortly after.
func (in *Inquiry) downings(name string, within history.Span) (found []downing) {
	within.Until = within.Until.Add(pollLag)
	changes := in.view.Changes(slurmNodeRef(name), within, maxEvidence)
	var dated []string
	for _, change := range changes {
		down := downing{slurmNode: name, unasked: isUnasked(change.Reason)}
		switch {
		case change.State == state.SetDown:
			// A draining node that falls silent keeps the drain's reason, and its time.
			if slices.ContainsFunc(changes, func(other history.Change) bool { return other.State == state.Drain && other.Time.Equal(change.Time) }) {
				continue
			}
			dated = append(dated, change.Reason)
		case change.State == string(slurm.Down) && !slices.Contains(dated, change.Reason):
			down.late, down.unasked = pollLag, true
		default:
			continue
		}
		down.cause, down.level, down.time = SlurmNodeDown, words.Bad, change.Time
		down.clause = "its node " + name + " went down in Slurm" + quoted(change.Reason)
		found = append(found, down)
	}
	return found
}

// isUnasked knows the reasons that Slurm gives by itself.
func isUnasked(reason string) bool {
	return reason == "" || strings.HasPrefix(reason, "Not responding") || strings.HasPrefix(reason, "Node unexpectedly rebooted")
}
