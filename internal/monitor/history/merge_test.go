package history_test

import (
	"path/filepath"
	"slices"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/state"
)

func watch(story *fixture.Story, seconds ...int) {
	for _, second := range seconds {
		story.Add(history.Watching{At: fixture.At(second), Connected: true})
	}
}

func TestMergeLosesNothingAndRepeatsNothing(t *testing.T) {
	keeper, machine := fixture.New(t), fixture.New(t)
	early, both, late := fixture.Pod("early"), fixture.Pod("both"), fixture.Pod("late")
	watch(keeper, 0, 20, 200, 250, 300)
	keeper.See(10, early, both)
	keeper.Delete(20, early)
	keeper.Delete(280, both)
	watch(machine, 260, 310)
	machine.See(260, both, late)
	machine.Delete(281, both)

	copied := filepath.Join(t.TempDir(), "copy.db")
	if err := keeper.Reader().CopyTo(t.Context(), copied); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := history.Merge(t.Context(), machine.Path, copied); err != nil {
			t.Fatal(err)
		}
	}
	// Its monitor has run all the while.
	watch(machine, 320)
	expectChanges(t, machine, early, "10 created", "10 container main started", "20 deleted")
	expectChanges(t, machine, both, "10 created", "10 container main started", "280 deleted")
	machine.Read(func(view *history.View) {
		if got, want := view.Coverage(), []history.Span{{Since: fixture.At(0), Until: fixture.At(20)}, {Since: fixture.At(200), Until: fixture.At(320)}}; !slices.Equal(got, want) {
			t.Errorf("it covers %v, want %v", got, want)
		}
		if present := history.Present[*state.Pod](view); len(present) != 1 || len(history.Linked[*state.Pod](view, early.JobID)) != 3 {
			t.Errorf("want one pod present of the job's three, but got %v", present)
		}
	})
}
