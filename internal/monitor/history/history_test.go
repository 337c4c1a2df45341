package history_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

func expectChanges(t *testing.T, story *fixture.Story, of state.Object, want ...string) {
	t.Helper()
	var got []string
	story.Read(func(view *history.View) {
		for _, change := range view.Changes(of.Ref(), history.Always(), 100) {
			got = append(got, fmt.Sprint(change.Time.Sub(fixture.At(0)).Seconds(), " ", change.Text()))
		}
	})
	if !slices.Equal(got, want) {
		t.Errorf("%s has the changes\n%q, want\n%q", of.Ref(), got, want)
	}
}

func TestRestartsAddNothing(t *testing.T) {
	story := fixture.New(t)
	crashed := fixture.FailedPod("a'; DROP TABLE changes; --", 20, 1, "Error")
	crashed.Phase = "Running"
	restarted := fixture.Pod(crashed.Name)
	restarted.Containers = []state.Container{{Name: "main", Running: fixture.At(30), LastExit: crashed.Containers[0].Exit}}
	warning := &state.Event{UID: "e", About: crashed.Ref(), Reason: "BackOff", Last: fixture.At(25)}
	for _, pod := range []*state.Pod{fixture.Pod(crashed.Name), crashed, crashed, restarted, restarted} {
		story.See(40, pod, warning)
		story.Reopen("")
	}
	for range 2 {
		story.Add(history.Census{At: fixture.At(50), Kind: state.KindPod, How: state.Deleted}, history.Census{At: fixture.At(50), Kind: state.KindEvent, How: state.Deleted})
	}
	expectChanges(t, story, crashed, "10 created", "10 container main started", "20 container main exited with code 1 (Error)",
		"25 warning (BackOff)", "30 container main started", "50 deleted")
}

func TestNarrowerScopeDeletesNothing(t *testing.T) {
	story := fixture.New(t)
	story.See(10, fixture.Pod("a"))
	story.Reopen("narrower")
	story.Add(history.Census{At: fixture.At(50), Kind: state.KindPod, How: state.Deleted})
	story.Reopen("")
	story.See(60, fixture.Pod("a"))
	expectChanges(t, story, fixture.Pod("a"), "10 created", "10 container main started")
}

func TestSlurmChanges(t *testing.T) {
	story := fixture.New(t)
	accounted := fixture.Job(slurm.Cancelled, 51)
	accounted.Reason = "by user 0"
	story.See(11, fixture.Job(slurm.Running, 0), fixture.SlurmNode("1", slurm.Mixed, 0))
	story.See(20, fixture.Job("SUSPENDED", 0), fixture.SlurmNode("1", slurm.Draining, 18))
	story.See(30, fixture.Job(slurm.Running, 0))
	story.See(55, fixture.Job(slurm.Cancelled, 50), fixture.SlurmNode("1", slurm.Drained, 18))
	story.Delete(400, accounted)
	story.See(410, accounted)
	expectChanges(t, story, accounted, "5 submitted by ann to gpu", "10 started on gpu1", "20 SUSPENDED", "30 RUNNING", "50 CANCELLED")
	expectChanges(t, story, fixture.SlurmNode("1", slurm.Idle, 0), "11 mixed", "18 set to drain (bad fan)", "20 draining (bad fan)", "55 drained (bad fan)")
}

func TestRetention(t *testing.T) {
	story := fixture.New(t)
	const pods = 2000
	var entries []history.Entry
	for second := range pods {
		pod := fixture.FailedPod(fmt.Sprint(second), second, 1, strings.Repeat("x", 500))
		entries = append(entries, history.Seen{At: fixture.At(second), Object: pod}, history.Removed{At: fixture.At(second), Ref: pod.Ref(), How: state.Deleted})
	}
	story.Add(entries...)
	story.See(0, fixture.Pod("alive"))
	prune := func(limits history.Retention) (kept int, size int64) {
		if err := story.Writer.Prune(t.Context(), fixture.At(pods), limits); err != nil {
			t.Fatal(err)
		}
		story.Read(func(view *history.View) {
			kept = history.Count[*state.Pod](view, history.Selection{Presence: history.OnlyGone}).Total()
			if len(history.Present[*state.Pod](view)) != 1 {
				t.Error("a pod that exists was forgotten")
			}
		})
		info, err := os.Stat(story.Path)
		if err != nil {
			t.Fatal(err)
		}
		return kept, info.Size()
	}
	if kept, _ := prune(history.Retention{MaxAge: 1500 * time.Second, MaxBytes: 1 << 30}); kept != 1500 {
		t.Errorf("by age, %d pods were kept", kept)
	}
	if kept, size := prune(history.Retention{MaxAge: time.Hour, MaxBytes: 1e6}); kept < 100 || size > 1e6 {
		t.Errorf("by size, %d pods were kept in %d bytes", kept, size)
	}
	if kept, _ := prune(history.Retention{MaxAge: time.Hour, MaxBytes: 1}); kept != 0 {
		t.Errorf("with no room, %d pods were kept", kept)
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	database := func(name, statements string) string {
		db, err := sql.Open("sqlite", filepath.Join(dir, name))
		if err == nil {
			defer db.Close()
			_, err = db.Exec(statements)
		}
		if err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	text := filepath.Join(dir, "notes")
	if err := os.WriteFile(text, []byte(strings.Repeat("my notes\n", 50)), 0o600); err != nil {
		t.Fatal(err)
	}
	other := fixture.New(t)
	other.Writer.Close()
	for path, want := range map[string]string{
		text: "not a raftup history",
		dir:  "not a regular file",
		database("foreign", "CREATE TABLE t (x)"):                                                            "not a raftup history",
		database("newer", "CREATE TABLE t (x); PRAGMA application_id = 0x72616674; PRAGMA user_version = 2"): "use a newer raftup",
		fixture.New(t).Path: "another monitor is writing",
		other.Path:          `history of cluster "lab", not "prod"`,
	} {
		before, _ := os.ReadFile(path)
		if _, err := history.OpenWriter(t.Context(), path, history.Origin{Cluster: "prod"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", path, err, want)
		}
		if after, _ := os.ReadFile(path); !slices.Equal(before, after) {
			t.Errorf("%s was changed", path)
		}
	}
}
