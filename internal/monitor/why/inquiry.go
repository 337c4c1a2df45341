package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

type (
	jobRecord    = history.Record[*state.Job]
	podRecord    = history.Record[*state.Pod]
	nodeRecord   = history.Record[*state.Node]
	volumeRecord = history.Record[*state.Volume]
)

// Inquiry gives verdicts on one View, and reads each node only once for all of them.
type Inquiry struct {
	view     *history.View
	coverage []history.Span
	silences []history.Silence

	nodes         map[string]nodeRecord
	outages       map[string][]finding
	slurmMachines map[string]Machine
	slurmdPods    map[string][]podRecord
}

// New begins an Inquiry, which lasts no longer than the View.
func New(view *history.View) *Inquiry {
	return &Inquiry{
		view: view, coverage: view.Coverage(), silences: view.Silences(),
		nodes: map[string]nodeRecord{}, outages: map[string][]finding{}, slurmMachines: map[string]Machine{}, slurmdPods: map[string][]podRecord{},
	}
}

func remember[T any](known map[string]T, key string, read func() T) T {
	value, isKnown := known[key]
	if !isKnown {
		value = read()
		known[key] = value
	}
	return value
}

// verdict puts a finding in a sentence. If the subject can still change, sources are those that would tell.
func (in *Inquiry) verdict(subject state.Ref, found finding, predicate string, sources ...state.Kind) Verdict {
	summary := subject.String() + " " + predicate
	if index := slices.IndexFunc(in.silences, func(s history.Silence) bool { return slices.Contains(sources, s.Source) && !s.Since.IsZero() }); index >= 0 {
		summary += ". That was so at " + clock(in.silences[index].Since) + ", and may have changed"
	}
	if found.cause != None {
		found.blame = cmp.Or(found.blame, subject)
	}
	return Verdict{Subject: subject, Cause: found.cause, Summary: summary, Next: found.next, Blame: found.blame, Node: found.node, Time: found.time, Level: found.level}
}

// DescribeSilences gives a sentence for each group of sources that fell silent together.
func DescribeSilences(silences []history.Silence) (sentences []string) {
	name := func(s history.Silence) string {
		// One source may have fallen silent long before its monitor stopped.
		earlier := slices.ContainsFunc(silences, func(other history.Silence) bool { return other.Since.Sub(s.Since) > time.Minute })
		switch {
		case s.Failure == history.MonitorStopped && !earlier:
			return "The cluster has"
		case s.Source == state.KindJob || s.Source == state.KindSlurmNode:
			return "Slurm has"
		}
		return "Kubernetes' " + string(s.Source) + "s have"
	}
	var named []string
	for _, silence := range silences {
		since := "never been heard"
		if !silence.Since.IsZero() {
			since = "been silent since " + clock(silence.Since)
		}
		if source := name(silence); !slices.Contains(named, source) {
			named, sentences = append(named, source), append(sentences, source+" "+since+quoted(silence.Failure)+".")
		}
	}
	return sentences
}

// unheardOf explains that the history has nothing on the subject.
func (in *Inquiry) unheardOf(kind state.Kind, id string) error {
	if len(in.coverage) == 0 {
		return fmt.Errorf("the history has no %s %q: its monitor has not reached cluster %q yet", kind, id, in.view.Cluster())
	}
	silent := slices.DeleteFunc(slices.Clone(in.silences), func(s history.Silence) bool { return s.Source != kind || s.Failure == history.MonitorStopped })
	span := fmt.Sprintf("it covers cluster %q from %s to %s", in.view.Cluster(), clock(in.coverage[0].Since), clock(in.asOf()))
	return fmt.Errorf("the history has no %s %q: %s", kind, id, strings.Join(append([]string{span}, DescribeSilences(silent)...), ". "))
}

func (in *Inquiry) asOf() time.Time {
	if len(in.coverage) == 0 {
		return time.Time{}
	}
	return in.coverage[len(in.coverage)-1].Until
}

// lastSeenBefore gives the moment itself, unless that is when a monitor came back after a gap. Then it gives the gap's start.
func (in *Inquiry) lastSeenBefore(noticed time.Time) time.Time {
	for index := len(in.coverage) - 1; index > 0; index-- {
		stopped, resumed := in.coverage[index-1].Until, in.coverage[index].Since
		if noticed.After(stopped) && resumed.Sub(stopped) > lag && !noticed.After(resumed.Add(pollLag)) {
			return stopped
		}
	}
	return noticed
}

// nextFor fills in a next step for the object that it is about.
func nextFor(meaning words.Meaning, ref state.Ref) string {
	if ref.Namespace != "" {
		return strings.ReplaceAll(meaning.Next, "$ID", "-n "+ref.Namespace+" "+ref.Name)
	}
	return strings.ReplaceAll(meaning.Next, "$ID", ref.Name)
}

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// quoted sets off a message from the cluster, if there is one.
func quoted(message string) string {
	if message = strings.TrimRight(strings.Join(strings.Fields(message), " "), ".: "); message == "" {
		return ""
	}
	return " (" + message + ")"
}

func first[T any](items []T) (item T) {
	if len(items) > 0 {
		return items[0]
	}
	return item
}

// earliest ignores the times that are zero.
func earliest(times ...time.Time) (found time.Time) {
	for _, t := range times {
		if found.IsZero() || !t.IsZero() && t.Before(found) {
			found = t
		}
	}
	return found
}
