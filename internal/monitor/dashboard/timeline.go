package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

const (
	// maxLanes is the most nodes, and the most jobs, that are drawn.
	maxLanes = 20
	// maxChanges is the most changes that are read for one lane.
	maxChanges = 500
)

// timeline is the drawing. Positions are percentages of its width.
type timeline struct {
	span  history.Span
	Ticks []mark
	Lanes []lane
	// Gaps are the times in which no monitor was watching.
	Gaps []bar
}

type lane struct {
	Name, Side string
	Bars       []bar
	Marks      []mark
}

type bar struct {
	X, Width string
	// Labelled is set when the bar has room for its text.
	Labelled bool
	badge
}

type mark struct {
	X string
	badge
}

// turn is the moment at which a lane takes on a new state. An empty badge ends it.
type turn struct {
	at time.Time
	badge
}

func newTimeline(view *history.View, span history.Span, coverage []history.Span, nodes []nodeRow, jobs []jobRow) timeline {
	t := timeline{span: span}
	t.addTicks()
	for index := 1; index < len(coverage); index++ {
		t.Gaps = append(t.Gaps, t.bars([]turn{{coverage[index-1].Until, badge{"not watched", quiet}}, {at: coverage[index].Since}})...)
	}
	for _, node := range nodes[:min(len(nodes), maxLanes)] {
		name := node.Name
		if node.Kube != nil {
			t.Lanes, name = append(t.Lanes, t.kubeLane(view, node.Kube)), ""
		}
		if node.Slurm != nil {
			t.Lanes = append(t.Lanes, t.slurmLane(view, name, node.Slurm))
		}
	}
	for _, job := range jobs[:min(len(jobs), maxLanes)] {
		t.Lanes = append(t.Lanes, t.jobLane(view, job))
	}
	return t
}

func (t *timeline) addTicks() {
	length := t.span.Until.Sub(t.span.Since)
	step, layout := 24*time.Hour, "Jan 2 15:04"
	for _, shorter := range []time.Duration{4 * time.Hour, time.Hour, 10 * time.Minute, 2 * time.Minute, 30 * time.Second, 10 * time.Second} {
		if length <= 8*shorter {
			step, layout = shorter, time.TimeOnly
		}
	}
	for at := t.span.Since.Truncate(step).Add(step); at.Before(t.span.Until); at = at.Add(step) {
		// A label at the very edge would be cut off.
		if x := t.position(at); x > 3 && x < 97 {
			t.Ticks = append(t.Ticks, mark{percent(x), badge{Text: at.In(t.span.Until.Location()).Format(layout)}})
		}
	}
}

// upToEnd reaches back before the drawing, where its first states began.
func (t *timeline) upToEnd() history.Span {
	return history.Span{Since: history.Always().Since, Until: t.span.Until}
}

func (t *timeline) kubeLane(view *history.View, node *state.Node) lane {
	// The present conditions may be older than any change that is still kept.
	var changes []history.Change
	for _, fact := range node.Facts() {
		if fact.Topic == state.TopicCondition {
			changes = append(changes, history.Change{Fact: fact})
		}
	}
	changes = append(changes, view.ChangesOn(node.Ref(), state.TopicCondition, "", t.upToEnd(), maxChanges)...)
	slices.SortStableFunc(changes, func(a, b history.Change) int { return a.Time.Compare(b.Time) })
	var turns []turn
	var ready badge
	var troubles []string
	for _, change := range changes {
		troubles = slices.DeleteFunc(troubles, func(name string) bool { return name == change.Part })
		if change.Part == string(corev1.NodeReady) {
			ready = readyBadge(corev1.ConditionStatus(change.State))
		} else if why.IsTrouble(change) {
			troubles = append(troubles, change.Part)
		}
		if ready.Tone == good && len(troubles) > 0 {
			turns = append(turns, turn{change.Time, badge{state.List(troubles), warning}})
		} else {
			turns = append(turns, turn{change.Time, ready})
		}
	}
	return lane{Name: node.Name, Side: "Kubernetes", Bars: t.bars(turns)}
}

func (t *timeline) slurmLane(view *history.View, name string, node *state.SlurmNode) lane {
	var turns []turn
	for _, change := range view.ChangesOn(node.Ref(), state.TopicSlurm, "", t.upToEnd(), maxChanges) {
		turns = append(turns, turn{change.Time, badge{change.State, slurmNodeTone(slurm.NodeState(change.State))}})
	}
	if len(turns) == 0 {
		turns = []turn{{t.span.Since, badge{string(node.State), slurmNodeTone(node.State)}}}
	}
	return lane{Name: name, Side: "Slurm", Bars: t.bars(turns)}
}

func (t *timeline) jobLane(view *history.View, job jobRow) lane {
	var turns []turn
	if !job.Submitted.IsZero() {
		turns = append(turns, turn{job.Submitted, badge{"pending", quiet}})
	}
	if !job.Started.IsZero() {
		turns = append(turns, turn{job.Started, badge{"running", busy}})
	}
	drawn := lane{Name: "job " + job.ID}
	for _, pod := range job.Pods {
		for _, change := range view.Changes(pod.Ref(), t.span, maxChanges) {
			if change.ExitCode != 0 || change.Topic == state.TopicWarning || change.Part == string(corev1.DisruptionTarget) {
				drawn.Marks = append(drawn.Marks, mark{percent(t.position(change.Time)), badge{pod.Name + ": " + change.Text(), warning}})
			}
		}
	}
	if !job.Ended.IsZero() {
		turns = append(turns, turn{at: job.Ended})
		if !job.Ended.Before(t.span.Since) {
			drawn.Marks = append(drawn.Marks, mark{percent(t.position(job.Ended)), badge{cmp.Or(job.Why, job.Status.Text), job.Status.Tone}})
		}
	}
	drawn.Bars = t.bars(turns)
	return drawn
}

// bars draws each state up to the next different one.
func (t *timeline) bars(turns []turn) (bars []bar) {
	turns = slices.CompactFunc(turns, func(a, b turn) bool { return a.badge == b.badge })
	for index, current := range turns {
		start, end := t.position(current.at), 100.0
		if index+1 < len(turns) {
			end = t.position(turns[index+1].at)
		}
		if end > start && current.Text != "" {
			// Even a moment gets enough width to be seen.
			bars = append(bars, bar{percent(start), percent(max(end-start, 0.2)), end-start > float64(len(current.Text))*0.8, current.badge})
		}
	}
	return bars
}

func (t *timeline) position(at time.Time) float64 {
	return min(100, max(0, 100*at.Sub(t.span.Since).Seconds()/t.span.Until.Sub(t.span.Since).Seconds()))
}

func percent(value float64) string { return fmt.Sprintf("%.2f%%", value) }
