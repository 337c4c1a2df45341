package stories

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
	"raftup.dev/raftup/test/stories/tape"
)

// near is the furthest that a suspect may be from the time of the cause, where the answer has one.
const near = 8 * time.Minute

func casting(workers []string) func(string) string {
	return strings.NewReplacer("$A", workers[0], "$B", workers[len(workers)-1]).Replace
}

func checkAnonymous(t *testing.T, text string) {
	if trace := regexp.MustCompile(`/var/tmp|/home/|/root/|raftup-test-|test-\d+-\d+`).FindString(text); trace != "" {
		t.Errorf("the tape has %q of the machine that made it", trace)
	}
}

func checkHistory(t *testing.T, s story, header tape.Header, path string) {
	cast := casting(header.Workers)
	askAll(t, s, header, path, func(view *history.View, w want, answer *why.Answer) {
		t.Logf("%s: %s. %s", answer.Cause, answer.Summary, answer.Next)
		if w.check(t, cast, answer); w.despite != nil {
			w.despite.check(t, cast, view, answer)
		}
	})
}

// askAll asks a story's questions at the time of its end.
func askAll(t *testing.T, s story, header tape.Header, path string, check func(*history.View, want, *why.Answer)) {
	reader, err := history.OpenReader(t.Context(), path)
	harness.Must(t, err)
	defer reader.Close()
	reader.Now = header.End
	harness.Must(t, reader.Read(t.Context(), func(view *history.View) {
		for _, w := range s.want {
			kind, id, _ := strings.Cut(casting(header.Workers)(w.ask), " ")
			// A trailing @ asks for the earlier job of an id, whose key has a time.
			if number, isEarlier := strings.CutSuffix(id, "@"); isEarlier {
				jobs := history.Named[*state.Job](view, number)
				id = jobs[len(jobs)-1].Object.Ref().Key
			}
			if answer, err := why.Explain(view, state.Kind(kind), id); err != nil {
				t.Error(err)
			} else {
				check(view, w, answer)
			}
		}
	}))
}

// short names an object without its namespace.
func short(ref state.Ref) string { return string(ref.Kind) + " " + ref.Name }

func (w want) check(t *testing.T, cast func(string) string, answer *why.Answer) {
	if answer.Cause != w.cause || !strings.Contains(answer.Summary, cast(w.says)) || !strings.Contains(answer.Next, cast(w.next)) {
		t.Errorf("why %s:\n got %s: %s. %s\nwant %s: %s. %s", w.ask, answer.Cause, answer.Summary, answer.Next, w.cause, cast(w.says), cast(w.next))
	}
	if blame := cmp.Or(cast(w.blame), short(answer.Subject)); w.cause != why.None && short(answer.Blame) != blame {
		t.Errorf("why %s blames %s, not %s", w.ask, short(answer.Blame), blame)
	}
	var runs []why.Cause
	for _, run := range answer.Runs {
		runs = append(runs, run.Cause)
	}
	if !slices.Equal(runs, w.runs) {
		t.Errorf("why %s has the runs %+v, want %s", w.ask, answer.Runs, w.runs)
	}
	if silent := slices.ContainsFunc(answer.Silent, func(s history.Silence) bool { return s.Source == state.KindJob && !s.Since.IsZero() }); silent != w.silent {
		t.Errorf("why %s has the silent sources %+v", w.ask, answer.Silent)
	}
}

func (s *suspect) check(t *testing.T, cast func(string) string, view *history.View, answer *why.Answer) {
	is := func(change history.Change) bool {
		return short(change.Object) == cast(s.of) && strings.Contains(change.Text(), s.change) && (answer.Time.IsZero() || change.Time.Sub(answer.Time).Abs() <= near)
	}
	if !slices.ContainsFunc(changesOf(view, cast(s.of)), is) {
		t.Errorf("the history lacks the suspect: %q of %s", s.change, cast(s.of))
	}
	if strings.Contains(strings.ToLower(answer.Summary), strings.ToLower(cast(s.word))) {
		t.Errorf("the suspect is blamed: %s", answer.Summary)
	}
	if s.apart && !slices.ContainsFunc(answer.Context, func(step why.Step) bool { return is(step.Change) }) {
		t.Errorf("the context of %s lacks %q: %+v", answer.Subject, s.change, answer.Context)
	}
}

func changesOf(view *history.View, object string) []history.Change {
	kind, name, _ := strings.Cut(object, " ")
	refs := []state.Ref{{Kind: state.Kind(kind), Key: name}}
	for _, pod := range history.Named[*state.Pod](view, name) {
		refs = append(refs, pod.Object.Ref())
	}
	for _, job := range history.Named[*state.Job](view, name) {
		refs = append(refs, job.Object.Ref())
	}
	var changes []history.Change
	for _, ref := range refs {
		changes = append(changes, view.Changes(ref, history.Always(), 1000)...)
	}
	return changes
}
