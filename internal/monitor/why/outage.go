package why

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// outage is a time in which a node that had been Ready was not. Until is zero while it lasts.
type outage struct {
	history.Span
	finding
}

func (in *inquiry) outagesOf(node string) []outage {
	outages, cached := in.outages[node]
	if cached {
		return outages
	}
	m, ongoing := in.kubeMachine(node), false
	for _, change := range in.view.ChangesOn(nodeRef(node), state.TopicCondition, string(corev1.NodeReady), history.Always(), maxSteps) {
		switch {
		case change.State == string(corev1.ConditionTrue):
			if ongoing {
				outages[len(outages)-1].Until = change.Time
			}
			ongoing = false
		case ongoing, m.isJoining(change):
		default:
			cause, predicate := unready(change.State, change.Message)
			found := finding{cause: cause, clause: "its node " + node + " " + predicate, node: node, time: change.Time}
			outages, ongoing = append(outages, outage{history.Span{Since: change.Time}, found}), true
		}
	}
	in.outages[node] = outages
	return outages
}

// outageAt finds an outage in force at a moment, or still in force if the moment is zero.
// It may have been noticed up to slack later.
func (in *inquiry) outageAt(node string, moment time.Time, slack time.Duration) (finding, bool) {
	for _, o := range slices.Backward(in.outagesOf(node)) {
		// A node that comes back reports the ends of its containers a little later.
		lasted := o.Until.IsZero() || !moment.IsZero() && !moment.After(o.Until.Add(skew))
		if lasted && (moment.IsZero() || !o.Since.After(moment.Add(slack))) {
			return o.finding, true
		}
	}
	return finding{}, false
}

// afterPressure says which pressure on the node came shortly before a moment, if any.
func (in *inquiry) afterPressure(node string, moment time.Time, only corev1.NodeConditionType) string {
	within := history.Span{Since: moment.Add(-lead), Until: moment}
	for _, change := range slices.Backward(in.view.ChangesOn(nodeRef(node), state.TopicCondition, string(only), within, maxSteps)) {
		if strings.HasSuffix(change.Part, "Pressure") && IsTrouble(change) {
			return ", " + state.Duration(moment.Sub(change.Time)) + " after " + change.Part
		}
	}
	return ""
}
