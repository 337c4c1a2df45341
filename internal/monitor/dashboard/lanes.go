package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/monitor/words"
)

// maxChanges is the most changes that are read for one lane.
const maxChanges = 500

// changes reaches back before the drawing, where its first state began.
func (t *timeline) changes(of state.Ref) []history.Change {
	return t.a.view.Changes(of, history.Span{Since: history.Always().Since, Until: t.span.Until}, maxChanges)
}

func (t *timeline) addMachine(m why.Machine) {
	if node := m.Kube.Object; node != nil {
		t.add(lane{Name: node.Name, Side: "Kubernetes"}, node.Ref(), t.kubeStates(node), nil)
	}
	if node := m.Slurm.Object; node != nil {
		t.add(lane{Name: node.Name, Side: "Slurm"}, node.Ref(), t.slurmStates(node), nil)
	}
}

func (t *timeline) kubeStates(node *state.Node) (turns []turn) {
	// The present conditions may be older than any change that is still kept.
	var changes []history.Change
	for _, fact := range node.Facts() {
		if fact.Topic == state.TopicCondition && !fact.Time.After(t.span.Until) {
			changes = append(changes, history.Change{Fact: fact})
		}
	}
	changes = append(changes, t.changes(node.Ref())...)
	slices.SortStableFunc(changes, func(a, b history.Change) int { return a.Time.Compare(b.Time) })
	troubles := map[string]words.Meaning{}
	for _, change := range changes {
		switch change.Topic {
		case state.TopicCondition:
			troubles[change.Part] = words.NodeCondition(state.Condition{Type: change.Part, Status: corev1.ConditionStatus(change.State)})
		case state.TopicScheduling, state.TopicLife:
			if troubles[string(change.Topic)] = (words.Meaning{}); why.IsTrouble(change) {
				troubles[string(change.Topic)] = words.Meaning{Label: change.State, Level: words.Notice}
			}
		default:
			continue
		}
		maps.DeleteFunc(troubles, func(_ string, meaning words.Meaning) bool { return meaning.Level == words.Fine })
		turns = append(turns, turn{change.Time, worstOf(troubles)})
	}
	return turns
}

func worstOf(troubles map[string]words.Meaning) badge {
	if len(troubles) == 0 {
		return badge{Text: "Ready", Tone: good}
	}
	sorted := slices.SortedFunc(maps.Values(troubles), func(a, b words.Meaning) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), cmp.Compare(a.Label, b.Label))
	})
	var names []string
	for _, meaning := range sorted {
		names = append(names, meaning.Label)
	}
	return badge{Text: clipped(strings.Join(names, ", ")), Tone: toneOf(sorted[0].Level)}
}

func (t *timeline) slurmStates(node *state.SlurmNode) (turns []turn) {
	draw := func(nodeState slurm.NodeState) badge {
		// The lanes of its jobs show how busy it is.
		if meaning := words.SlurmNodeState(nodeState); meaning.Level != words.Fine {
			return badgeOf(meaning)
		}
		return badge{Text: "In service", Tone: good}
	}
	for _, change := range t.changes(node.Ref()) {
		switch change.Topic {
		case state.TopicSlurm:
			turns = append(turns, turn{change.Time, draw(slurm.NodeState(change.State))})
		case state.TopicLife:
			turns = append(turns, turn{change.Time, badge{Text: "Removed", Tone: quiet}})
		}
	}
	if len(turns) == 0 && t.span.Until.Equal(t.a.asOf) {
		turns = []turn{{t.span.Since, draw(node.State)}}
	}
	return turns
}

// addJob reports whether there is something to draw, which is once the job has started.
func (t *timeline) addJob(record jobRecord) bool {
	job := record.Object
	if job == nil {
		return false
	}
	var states, events []turn
	started := false
	for _, change := range t.changes(job.Ref()) {
		switch jobState := slurm.JobState(change.State); {
		case change.State == state.Submitted:
			states = append(states, turn{change.Time, badgeOf(words.JobState(slurm.Pending))})
		case change.State == state.Started:
			states, started = append(states, turn{change.Time, badgeOf(words.JobState(slurm.Running))}), true
		case change.Topic == state.TopicLife:
			states, events = append(states, turn{At: change.Time}), append(events, turn{change.Time, badge{Text: change.Text(), Tone: warning}})
		case jobState.Ended():
			states, events = append(states, turn{At: change.Time}), append(events, turn{change.Time, badgeOf(words.JobState(jobState))})
		default:
			states = append(states, turn{change.Time, badgeOf(words.JobState(jobState))})
		}
	}
	if !started {
		return false
	}
	pods := t.a.inquiry.PodsOf(record)
	for _, pod := range pods[:min(len(pods), previewRows)] {
		for _, change := range t.a.view.Changes(pod.Object.Ref(), t.span, maxChanges) {
			if change.ExitCode != 0 || change.Topic == state.TopicWarning || change.Part == string(corev1.DisruptionTarget) {
				events = append(events, turn{change.Time, badge{Text: clipped("pod " + pod.Object.Name + ": " + change.Text()), Tone: warning}})
			}
		}
	}
	events = slices.DeleteFunc(events, func(event turn) bool { return event.At.Before(t.span.Since) })
	slices.SortStableFunc(events, func(a, b turn) int { return a.At.Compare(b.At) })
	t.add(lane{Name: "job " + clipped(job.ID), Side: clipped(job.User)}, job.Ref(), states, events)
	return true
}
