package history_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

func names[T state.Object](records []history.Record[T]) string {
	var all []string
	for _, record := range records {
		all = append(all, record.Object.Ref().Name)
	}
	return strings.Join(all, " ")
}

func expectFound[T state.Object](t *testing.T, view *history.View, selection history.Selection, want string) {
	t.Helper()
	if got := names(history.Find[T](view, selection)); got != want {
		t.Errorf("%+v gave %q, want %q", selection, got, want)
	}
	if got := history.Count[T](view, selection).Total(); selection.Limit == 0 && got != len(strings.Fields(want)) {
		t.Errorf("%+v counted %d for %q", selection, got, want)
	}
}

func during(since, until int) history.Span {
	return history.Span{Since: fixture.At(since), Until: fixture.At(until)}
}

func TestFindFiltersSortsAndPages(t *testing.T) {
	story := fixture.New(t)
	add := func(rawID, id, name, user string, jobState slurm.JobState, ended int) *state.Job {
		job := fixture.Job(jobState, ended)
		job.RawID, job.ID, job.Name, job.User = rawID, id, name, user
		story.See(100, job)
		return job
	}
	add("9", "9", "Train 100%", "bo", slurm.Failed, 50)
	add("12", "10_10", "sweep", "ann", slurm.Completed, 40)
	add("11", "10_2", "sweep", "ann", slurm.Running, 0)
	story.Delete(110, add("100", "100", "train", "cy", slurm.Completed, 20))
	readBothWays(t, story, func(view *history.View) {
		for _, c := range []struct {
			selection history.Selection
			want      string
		}{
			{history.Selection{}, "10_2 100 10_10 9"},
			{history.Selection{Descending: true, Offset: 1, Limit: 2}, "10_10 100"},
			{history.Selection{Order: history.ByLabel}, "9 10_2 10_10 100"},
			{history.Selection{Order: history.ByOwner, Descending: true}, "100 9 10_10 10_2"},
			{history.Selection{Order: history.ByStatus}, "100 10_10 9 10_2"},
			{history.Selection{Words: []string{"TRAIN"}}, "100 9"},
			{history.Selection{Words: []string{"train", "%"}}, "9"},
			{history.Selection{Words: []string{"'; --"}}, ""},
			{history.Selection{Owner: "ann", Statuses: []string{"COMPLETED", "FAILED"}}, "10_10"},
			{history.Selection{Presence: history.OnlyGone}, "100"},
			{history.Selection{Presence: history.OnlyPresent, Since: fixture.At(40)}, "10_10 9"},
			{history.Selection{Links: []string{"10"}}, "10_2 10_10"},
			{history.Selection{Keys: []string{"9", "11"}}, "10_2 9"},
			{history.Selection{Keys: []string{}}, ""},
		} {
			expectFound[*state.Job](t, view, c.selection, c.want)
		}
		if got, want := history.Count[*state.Job](view, history.Selection{}), (history.Tally{"COMPLETED": 2, "FAILED": 1, "RUNNING": 1}); !maps.Equal(got, want) {
			t.Errorf("counted %v, want %v", got, want)
		}
	})
}

func TestTiesKeepEveryRun(t *testing.T) {
	story := fixture.New(t)
	requeued, again := fixture.Job(slurm.Pending, 0), fixture.Job(slurm.Running, 0)
	requeued.Nodes, requeued.Started = nil, time.Time{}
	requeued.Requeues, again.Requeues = 1, 1
	again.Nodes, again.Started = []string{"gpu2", "gpu3"}, fixture.At(40)
	early, late := fixture.Pod("early"), fixture.Pod("late")
	early.Claims, late.Claims, late.Created = []string{"data"}, []string{"data", "logs"}, fixture.At(30)
	story.See(10, fixture.Job(slurm.Running, 0), early, &state.Volume{UID: "v", Namespace: "ml", Name: "data", Phase: "Bound", Node: "worker-1"})
	story.See(20, requeued)
	story.Delete(25, early)
	story.See(40, again, late)
	// A history of release 0.1.0 has the nodes of a job's last run only, and so has a catalog that is made afresh.
	story.Read(func(view *history.View) {
		expectFound[*state.Job](t, view, history.Selection{Tie: history.JobsOn("gpu1")}, "7")
		expectFound[*state.Job](t, view, history.Selection{Tie: history.JobsOn("gpu1"), During: during(15, 16)}, "7")
	})
	readBothWays(t, story, func(view *history.View) {
		expectFound[*state.Pod](t, view, history.Selection{Presence: history.OnlyPresent}, "late")
		expectFound[*state.Job](t, view, history.Selection{Tie: history.JobsOn("gpu1"), During: during(21, 99)}, "")
		expectFound[*state.Job](t, view, history.Selection{Tie: history.JobsOn("gpu3"), During: during(0, 39)}, "")
		expectFound[*state.Job](t, view, history.Selection{Tie: history.JobsOn("gpu3"), During: history.Still()}, "7")
		expectFound[*state.Pod](t, view, history.Selection{Tie: history.PodsOn("worker-1")}, "early late")
		expectFound[*state.Pod](t, view, history.Selection{Tie: history.PodsOn("worker-1"), During: history.Still()}, "late")
		expectFound[*state.Pod](t, view, history.Selection{Tie: history.PodsWith("ml", "data"), During: during(0, 29)}, "early")
		expectFound[*state.Pod](t, view, history.Selection{Tie: history.PodsWith("other", "data")}, "")
		expectFound[*state.Volume](t, view, history.Selection{Tie: history.VolumesOn("worker-1")}, "data")
	})
	if err := story.Writer.Prune(t.Context(), fixture.At(30), history.Retention{MaxBytes: 1 << 30}); err != nil {
		t.Fatal(err)
	}
	readBothWays(t, story, func(view *history.View) {
		expectFound[*state.Pod](t, view, history.Selection{Tie: history.PodsOn("worker-1")}, "late")
	})
}

func TestUnsettledLeavesOutOnlyWhatIsPlainlyWell(t *testing.T) {
	story := fixture.New(t)
	for name, change := range map[string]func(*state.Pod){
		"running":     func(p *state.Pod) { p.Conditions = []state.Condition{{Type: "Ready", Status: "True"}} },
		"done":        func(p *state.Pod) { p.Phase = "Succeeded" },
		"pending":     func(p *state.Pod) { p.Phase = "Pending" },
		"unready":     func(p *state.Pod) { p.Conditions = []state.Condition{{Type: "Ready", Status: "False"}} },
		"crashing":    func(p *state.Pod) { p.Containers[0].WaitingReason = "CrashLoopBackOff" },
		"exited":      func(p *state.Pod) { p.Containers[0].Exit = &state.Exit{Code: 1} },
		"terminating": func(p *state.Pod) { p.Terminating = fixture.At(20) },
	} {
		pod := fixture.Pod(name)
		change(pod)
		story.See(20, pod)
	}
	readBothWays(t, story, func(view *history.View) {
		got := slices.Sorted(strings.FieldsSeq(names(history.Unsettled[*state.Pod](view))))
		if want := []string{"crashing", "exited", "pending", "terminating", "unready"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
