package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// maxSteps is the longest timeline.
	maxSteps = 200
	// maxShown is the most runs or pods whose changes one timeline shows.
	maxShown = 8
	// maxSurveyed is the most nodes of a run on which context is looked for.
	maxSurveyed = 64
)

// report gathers what goes around a verdict.
type report struct {
	*Inquiry
	answer            Answer
	timeline, context []history.Change
	// sources are the kinds of object that the answer has looked at.
	sources []state.Kind
}

func (r *report) note(text string) {
	if !slices.Contains(r.answer.Notes, text) {
		r.answer.Notes = append(r.answer.Notes, text)
	}
}

// show adds an object's own changes to the timeline.
func (r *report) show(ref state.Ref) {
	r.sources = append(r.sources, ref.Kind)
	r.timeline = append(r.timeline, r.view.Changes(ref, history.Always(), maxSteps+1)...)
}

// showRun adds the first few of a run's pods and nodes, and those at fault.
func (r *report) showRun(run judgedRun) {
	life, found := run.life(), run.found
	var machines []Machine
	pods := run.pods[:min(len(run.pods), maxShown)]
	for _, pod := range pods {
		r.show(pod.Object.Ref())
		life.Since, machines = cmp.Or(life.Since, pod.Object.Created), append(machines, r.KubeMachine(pod.Object.Node))
	}
	if found.pod != nil {
		r.show(found.pod.Ref())
	}
	if found.blame.Kind == state.KindVolume {
		r.show(found.blame)
	}
	names := run.Nodes
	if run.Started.IsZero() {
		names = run.RequiredNodes
	}
	for index, name := range names {
		if index < maxSurveyed || name == first(run.downed).slurmNode || name == found.node {
			machines = append(machines, r.slurmMachineAt(name, life.Since))
		}
	}
	if found.blame.Kind == state.KindNode {
		machines = append(machines, Machine{Kube: r.kubeNode(found.blame.Name)})
	}
	for _, m := range machines {
		r.showAround(m, life, found)
	}
	if len(run.pods) > maxShown || len(names) > maxSurveyed {
		r.note(fmt.Sprintf("All %d pods and %d nodes were examined for the cause, but the timeline and the context show only some.", len(run.pods), len(names)))
	}
}

// finish puts the timeline in order, and says what the history could not see.
func (r *report) finish() *Answer {
	answer := &r.answer
	timeline := inOrder(r.timeline)
	answer.Timeline = r.steps(timeline, "timeline")
	answer.Context = r.steps(slices.DeleteFunc(inOrder(r.context), func(change history.Change) bool { return slices.Contains(timeline, change) }), "context")
	if answer.AsOf = r.asOf(); len(timeline) > 0 && len(r.coverage) > 0 {
		r.noteGaps(timeline[0].Time, timeline[len(timeline)-1].Time)
	}
	for _, silence := range r.silences {
		// Pods and claims are explained by their warnings too.
		if slices.Contains(r.sources, silence.Source) || silence.Source == state.KindEvent && answer.Subject.Namespace != "" {
			answer.Silent = append(answer.Silent, silence)
		}
	}
	return answer
}

func inOrder(changes []history.Change) []history.Change {
	slices.SortStableFunc(changes, func(a, b history.Change) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Object.Key, b.Object.Key), cmp.Compare(a.Part, b.Part))
	})
	return slices.Compact(changes)
}

func (r *report) steps(changes []history.Change, list string) []Step {
	if len(changes) > maxSteps {
		r.note(fmt.Sprintf("The %s shows only the last %d changes.", list, maxSteps))
		changes = changes[len(changes)-maxSteps:]
	}
	steps := make([]Step, len(changes))
	submitted := map[string]bool{}
	for index, change := range changes {
		steps[index] = Step{Change: change, Text: describe(change)}
		if change.State == state.Submitted {
			if submitted[change.Object.Key] {
				steps[index].Text = "put back in the queue"
			}
			submitted[change.Object.Key] = true
		}
	}
	return steps
}

func (r *report) noteGaps(first, last time.Time) {
	if began := r.coverage[0].Since; last.Before(began) {
		r.note("The history begins later, at " + clock(began) + ", so it has only what was still visible then.")
	}
	var gaps []string
	for index, span := range r.coverage[1:] {
		if stopped := r.coverage[index].Until; stopped.Before(last) && span.Since.After(first) && span.Since.After(stopped) {
			gaps = append(gaps, "from "+clock(stopped)+" to "+clock(span.Since))
		}
	}
	if len(gaps) > 0 {
		r.note("No monitor was watching " + state.List(gaps) + ".")
	}
}
