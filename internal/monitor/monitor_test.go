package monitor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/sink"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// script is a Kubernetes source that starts with pod ml/a, and then plays a scene.
type script func(state.Observer)

func (s script) Watch(_ context.Context, observer state.Observer) {
	observer.Changed(fixture.Pod("a"))
	for _, kind := range []state.Kind{state.KindPod, state.KindNode, state.KindVolume, state.KindEvent} {
		observer.Synced(kind)
	}
	time.Sleep(time.Second)
	s(observer)
}

// looks is a Slurm source that gives one answer after another, and repeats the last.
type looks struct {
	queue []look
	ended []*slurm.Job
}

type look struct {
	slurm.Listing[*slurm.Job]
	err error
}

func (l *looks) Jobs(context.Context) (slurm.Listing[*slurm.Job], error) {
	next := l.queue[0]
	l.queue = l.queue[min(1, len(l.queue)-1):]
	return next.Listing, next.err
}

func (*looks) Nodes(context.Context) (none slurm.Listing[*slurm.Node], _ error) { return none, nil }

func (l *looks) EndedJobs(context.Context, time.Time, time.Time) (slurm.Listing[*slurm.Job], error) {
	return slurm.Listing[*slurm.Job]{Items: l.ended}, nil
}

type lockedBuffer struct {
	sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.data.Write(p)
}

// runFor runs a monitor on a fake clock. It returns a line for each row, the log and the history's path.
func runFor(t *testing.T, duration time.Duration, kubernetes script, source SlurmSource) (rows []string, log, path string) {
	var stdout, stderr lockedBuffer
	config := Defaults()
	config.Kubernetes, config.Slurm, config.History = kubernetes, source, filepath.Join(t.TempDir(), "history.db")
	config.Sinks, config.Stdout, config.Log = sink.Config{Stdout: true, BufferBytes: 1e6}, &stdout, slog.New(slog.NewTextHandler(&stderr, nil))
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), duration)
		defer cancel()
		began := time.Now().Unix()
		if err := Run(ctx, config); err != nil {
			t.Fatal(err)
		}
		for payload, err := range (row.Chunk{Lines: stdout.data.Bytes()}).Decode() {
			if err != nil {
				t.Fatal(err)
			}
			pod := payload.Pod
			rows = append(rows, strings.TrimSpace(fmt.Sprintln(payload.CollectionUnixtime-began, payload.Trigger, pod.Name, pod.Phase, pod.SlurmJobState)))
		}
	})
	return rows, stderr.data.String(), config.History
}

func expectRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestNothingBetweenSnapshotsIsMissed(t *testing.T) {
	rows, log, _ := runFor(t, 90*time.Second, func(observer state.Observer) {
		observer.Changed(fixture.Pod("a"))
		observer.Changed(fixture.Pod("brief"))
		observer.Removed(fixture.FailedPod("brief", 11, 1, "Error"), state.Deleted)
	}, &looks{queue: []look{{err: slurm.ErrNotInstalled}}})
	expectRows(t, rows, "0 interval a Running", "1 change brief Running", "1 change brief Failed", "1 removal brief Failed", "60 interval a Running")
	if strings.Count(log, "found no Slurm") != 1 {
		t.Errorf("logged\n%s", log)
	}
}

func TestOutageGivesNoStaleRows(t *testing.T) {
	rows, log, _ := runFor(t, 130*time.Second, func(observer state.Observer) {
		for range 10 {
			observer.Reached(state.KindPod, errors.New("connection refused"))
			time.Sleep(10 * time.Second)
		}
		observer.Reached(state.KindPod, nil)
	}, nil)
	expectRows(t, rows, "0 interval a Running", "120 interval a Running")
	if strings.Count(log, "connection refused") != 1 || strings.Count(log, "answers again") != 1 {
		t.Errorf("logged\n%s", log)
	}
}

func TestSlurmTrouble(t *testing.T) {
	running := look{Listing: slurm.Listing[*slurm.Job]{Items: []*slurm.Job{fixture.Job(slurm.Running, 0).Job}}}
	garbled := look{Listing: slurm.Listing[*slurm.Job]{BadLines: []error{errors.New("line 1 is garbled")}}}
	for name, test := range map[string]struct {
		source   *looks
		wantRows []string
		wantLog  string
		wantLast string
	}{
		"a bad line ends no job": {
			source:   &looks{queue: []look{running, garbled, garbled, running}},
			wantRows: []string{"0 interval a Running RUNNING", "30 change a Running RUNNING", "60 interval a Running RUNNING"},
			wantLog:  "line 1 is garbled", wantLast: state.Started,
		},
		"an outage ends no job": {
			source:   &looks{queue: []look{running, {err: errors.New("controller is down")}}},
			wantRows: []string{"0 interval a Running RUNNING", "60 interval a Running"},
			wantLog:  "controller is down", wantLast: state.Started,
		},
		"accounting knows a forgotten job": {
			source:   &looks{queue: []look{running, {}}, ended: []*slurm.Job{fixture.Job(slurm.Timeout, 20).Job}},
			wantRows: []string{"0 interval a Running RUNNING", "10 change a Running TIMEOUT", "60 interval a Running TIMEOUT"},
			wantLast: string(slurm.Timeout),
		},
	} {
		t.Run(name, func(t *testing.T) {
			rows, log, path := runFor(t, 65*time.Second, func(state.Observer) {}, test.source)
			expectRows(t, rows, test.wantRows...)
			if strings.Count(log, test.wantLog) != 1 {
				t.Errorf("logged\n%s", log)
			}
			reader, err := history.OpenReader(t.Context(), path)
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			var changes []history.Change
			err = reader.Read(t.Context(), func(view *history.View) {
				changes = view.Changes(fixture.Job(slurm.Running, 0).Ref(), history.Always(), 10)
			})
			last := slices.MaxFunc(changes, func(a, b history.Change) int { return int(a.Sequence - b.Sequence) })
			if err != nil || last.State != test.wantLast {
				t.Errorf("the job's last change is %q, %v", last.Text(), err)
			}
		})
	}
}
