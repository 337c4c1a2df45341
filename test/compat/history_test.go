package compat

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/test/harness"
)

func recordedHistory(t *testing.T) string {
	return filepath.Join(unpackHome(t).Cluster(seededName).ReadableDir(), "history.db")
}

// rowsOf runs a statement that gives one column of text.
func rowsOf(t *testing.T, file, statement string) (all []string) {
	t.Helper()
	db, err := sql.Open("sqlite", file)
	harness.Must(t, err)
	defer db.Close()
	rows, err := db.Query(statement)
	harness.Must(t, err)
	defer rows.Close()
	for rows.Next() {
		var row string
		harness.Must(t, rows.Scan(&row))
		all = append(all, row)
	}
	harness.Must(t, rows.Err())
	return all
}

// expectWholeHistory checks that a file has every change and object of the recorded one, and that each can be found.
func expectWholeHistory(t *testing.T, file string) {
	t.Helper()
	const everything = `SELECT json_array(time, subject, namespace, name, topic, part, state, reason, message, exit_code) FROM changes
		UNION ALL SELECT json_array(subject, state) FROM objects`
	original := recordedHistory(t)
	kept := rowsOf(t, file, everything)
	for _, row := range rowsOf(t, original, everything) {
		if !slices.Contains(kept, row) {
			t.Errorf("the history has lost %s", row)
		}
	}
	reader, err := history.OpenReader(t.Context(), file)
	harness.Must(t, err)
	defer reader.Close()
	var found []string
	harness.Must(t, reader.Read(t.Context(), func(view *history.View) {
		found = slices.Concat(subjects[*state.Node](view, ""), subjects[*state.Volume](view, ""), subjects[*state.Pod](view, ""))
		for _, pod := range history.Find[*state.Pod](view, history.Selection{}) {
			if node := pod.Object.Node; node != "" && !slices.Contains(subjects[*state.Pod](view, history.PodsOn(node)), "pod/"+pod.Object.UID) {
				t.Errorf("%s is not among the pods of %s", pod.Object.Ref(), node)
			}
		}
	}))
	for _, subject := range rowsOf(t, original, `SELECT subject FROM objects WHERE kind != 'event'`) {
		if !slices.Contains(found, subject) {
			t.Errorf("%s is not listed", subject)
		}
	}
	harness.Must(t, knowsFailure(harness.Raftup("why", "pod", "default/failed", "--history", file)))
}

func subjects[T state.Object](view *history.View, tie history.Tie) (all []string) {
	for _, record := range history.Find[T](view, history.Selection{Tie: tie}) {
		all = append(all, string(record.Object.Kind())+"/"+record.Object.Ref().Key)
	}
	return all
}

// writeOn has today's monitor add a pod to a history.
func writeOn(t *testing.T, file, pod string) {
	t.Helper()
	scope := rowsOf(t, recordedHistory(t), `SELECT scope FROM origin`)[0]
	writer, err := history.OpenWriter(t.Context(), file, history.Origin{Cluster: seededName, Scope: scope})
	harness.Must(t, err)
	now := time.Now()
	harness.Must(t, errors.Join(writer.Write(t.Context(), []history.Entry{
		history.Watching{At: now, Connected: true}, history.Heard{At: now, Source: state.KindPod},
		history.Seen{At: now, Object: &state.Pod{UID: pod, Namespace: "default", Name: pod, Node: seededNode, Phase: corev1.PodRunning, Created: now}},
	}), writer.Close()))
}

func expectPodListed(t *testing.T, file, pod string) {
	t.Helper()
	reader, err := history.OpenReader(t.Context(), file)
	harness.Must(t, err)
	defer reader.Close()
	harness.Must(t, reader.Read(t.Context(), func(view *history.View) {
		if got := history.Count[*state.Pod](view, history.Selection{Tie: history.PodsOn(seededNode), Words: []string{pod}}).Total(); got != 1 {
			t.Errorf("found %d pods named %s", got, pod)
		}
	}))
}

func TestHistoryIsReadByOneWhoCannotWriteIt(t *testing.T) {
	folder, err := os.MkdirTemp(harness.Scratch(), "history-")
	harness.Must(t, err)
	harness.Must(t, errors.Join(os.CopyFS(folder, os.DirFS(filepath.Dir(recordedHistory(t)))), os.Chmod(folder, 0o755)))
	file := filepath.Join(folder, "history.db")
	before, err := os.ReadFile(file)
	harness.Must(t, err)

	reader := harness.Newcomer
	harness.Run(reader.Run("touch", file)).Fails(t, "denied")
	harness.Must(t, knowsFailure(reader.Raftup("why", "pod", "default/failed", "--history", file)))
	harness.Must(t, harness.Contains(reader.Raftup("why", "node", seededNode, "--history", file).OK(t), "Ready"))
	dashboard := harness.StartBackground(t, reader.Run(harness.Executable(), "dashboard", "--history", file))
	harness.Eventually(t, "the dashboard's address", func() error { return harness.Contains(dashboard.Printed(), "\n") })
	for query, want := range map[string]string{"": seededName, "?q=fail": "failed", "?list=pods&node=" + seededNode: "resident", "?pod=default/failed": "exited"} {
		page := harness.Run(reader.Run("curl", "--fail", "--silent", fmt.Sprint(strings.TrimSpace(dashboard.Printed()), query))).OK(t)
		harness.Must(t, harness.Contains(page, want))
	}
	if after, err := os.ReadFile(file); err != nil || !slices.Equal(before, after) {
		t.Errorf("reading changed the file: %v", err)
	}
	expectWholeHistory(t, file)
}

func TestHistoryIsWrittenOn(t *testing.T) {
	file := recordedHistory(t)
	writeOn(t, file, "newcomer")
	expectWholeHistory(t, file)
	expectPodListed(t, file, "newcomer")
	// Release 0.1.0 refuses a higher version, and inserts rows without naming their columns.
	const format = `SELECT user_version FROM pragma_user_version UNION ALL
		SELECT sql FROM sqlite_schema WHERE type != 'trigger' AND sql NOT NULL AND tbl_name IN ('origin', 'coverage', 'objects', 'links', 'changes')`
	if got, want := rowsOf(t, file, format), rowsOf(t, recordedHistory(t), format); !slices.Equal(got, want) {
		t.Errorf("the earlier release cannot take this back:\n%q, want\n%q", got, want)
	}
}

func TestHistoryIsEitherSideOfAMerge(t *testing.T) {
	for _, intoRecorded := range []bool{true, false} {
		into, from := filepath.Join(t.TempDir(), "today.db"), recordedHistory(t)
		writeOn(t, into, "newcomer")
		if intoRecorded {
			into, from = from, into
		}
		harness.Must(t, history.Merge(t.Context(), into, from))
		expectWholeHistory(t, into)
		expectPodListed(t, into, "newcomer")
	}
}

func TestLiveHistorySurvivesARollback(t *testing.T) {
	c := harness.Create(t)
	file := filepath.Join(t.TempDir(), "history.db")
	for index, release := range []raftup{earlier(t), today(), earlier(t)} {
		pod := fmt.Sprint("seen-by-", index)
		c.RunPod(t, harness.Pod("default", pod, "", harness.Idle))
		release.run(harness.Command("monitor", "--kubeconfig", c.Folder.Kubeconfig(), "--cluster", "lab", "--once", "--no-slurm", "--history", file)).OK(t)
		c.Kubectl("delete", "pod", pod, "--now").OK(t)
	}
	harness.Must(t, harness.Contains(earlier(t).run(harness.Command("why", "pod", "seen-by-1", "--history", file)).OK(t), "deleted"))
	if got := rowsOf(t, file, `SELECT label || ' ' || gone FROM catalog WHERE label GLOB 'seen-by-*' ORDER BY label`); !slices.Equal(got, []string{"seen-by-0 1", "seen-by-1 1", "seen-by-2 0"}) {
		t.Errorf("the earlier release left the catalog with %q", got)
	}
}
