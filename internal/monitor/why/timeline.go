package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// maxSteps is the longest timeline.
	maxSteps = 200
	// maxShown is the most jobs, pods or nodes whose changes one timeline shows.
	maxShown = 8
	// lead is how long before an effect its cause is looked for.
	lead = 10 * time.Minute
	// lag is how long Kubernetes may take to notice that a node is gone.
	lag = 2 * time.Minute
	// skew is how far apart two reports of one moment may be stamped.
	skew = 10 * time.Second
	// staleAfter is the age from which an answer says that nobody is watching.
	staleAfter = time.Minute
)

// show adds an object's own changes to the timeline.
func (in *inquiry) show(ref state.Ref) {
	in.timeline = append(in.timeline, in.view.Changes(ref, history.Always(), maxSteps)...)
}

// showTrouble adds a machine's problems and recoveries that may bear on something,
// without its routine. A zero end is still to come.
func (in *inquiry) showTrouble(m machine, start, end time.Time) {
	if end.IsZero() {
		end = history.Always().Until
	}
	within := history.Span{Since: start.Add(-lead), Until: end.Add(lag)}
	for _, ref := range m.refs() {
		troubled := map[string]bool{}
		for _, change := range in.view.Changes(ref, within, maxSteps) {
			// Only a node's loss is noticed late.
			if change.Time.After(end) && change.Part != string(corev1.NodeReady) || m.isJoining(change) {
				continue
			}
			side := string(change.Topic) + change.Part
			was := troubled[side]
			if troubled[side] = IsTrouble(change); was || troubled[side] {
				in.timeline = append(in.timeline, change)
			}
		}
	}
}

// IsTrouble reports whether a change of a Kubernetes or Slurm node is a bad sign.
func IsTrouble(change history.Change) bool {
	switch change.Topic {
	case state.TopicCondition:
		return state.Condition{Type: change.Part, Status: corev1.ConditionStatus(change.State)}.Trouble()
	case state.TopicSlurm:
		return !slurm.NodeState(change.State).TakesJobs()
	}
	return change.State != state.Created && change.State != state.Schedulable
}

// finish puts the timeline in order, and says what the history could not see.
func (in *inquiry) finish(answer *Answer) {
	slices.SortFunc(in.timeline, func(a, b history.Change) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence))
	})
	changes := slices.Compact(in.timeline)
	if len(changes) > maxSteps {
		in.notes = append(in.notes, fmt.Sprintf("The timeline shows only the last %d changes.", maxSteps))
		changes = changes[len(changes)-maxSteps:]
	}
	answer.Timeline = make([]Step, len(changes))
	for index, change := range changes {
		answer.Timeline[index] = Step{Change: change, Text: change.Text()}
	}
	if answer.AsOf = in.asOf(); len(changes) > 0 && len(in.coverage) > 0 {
		in.noteGaps(changes[0].Time, changes[len(changes)-1].Time)
	}
	answer.Notes = in.notes
}

func (in *inquiry) noteGaps(first, last time.Time) {
	if began := in.coverage[0].Since; last.Before(began) {
		in.notes = append(in.notes, "The history begins later, at "+clock(began)+", so it has only what was still visible then.")
	}
	var gaps []string
	for index, span := range in.coverage[1:] {
		if stopped := in.coverage[index].Until; stopped.Before(last) && span.Since.After(first) && span.Since.After(stopped) {
			gaps = append(gaps, "from "+clock(stopped)+" to "+clock(span.Since))
		}
	}
	if len(gaps) > 0 {
		in.notes = append(in.notes, "No monitor was watching "+state.List(gaps)+".")
	}
	if time.Since(in.asOf()) > staleAfter {
		in.notes = append(in.notes, "No monitor has been watching since "+clock(in.asOf())+".")
	}
}

// firstLine shortens a message to fit into a sentence.
func firstLine(message string) string {
	const longest = 200
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	if len(line) > longest {
		return strings.ToValidUTF8(line[:longest], "") + "…"
	}
	return strings.TrimRight(line, ". ")
}
