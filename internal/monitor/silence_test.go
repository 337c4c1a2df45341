package monitor

import (
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// silencesAfter asks the history of a monitor that has run so long on a fake clock. Its times are seconds from the start.
func silencesAfter(t *testing.T, duration time.Duration, kubernetes script, source SlurmSource) (silences []history.Silence) {
	config := Defaults()
	config.Kubernetes, config.Slurm, config.History, config.Log = kubernetes, source, filepath.Join(t.TempDir(), "history.db"), slog.New(slog.DiscardHandler)
	synctest.Test(t, func(t *testing.T) {
		began, ended := time.Now(), make(chan error)
		go func() { ended <- Run(t.Context(), config) }()
		t.Cleanup(func() {
			if err := <-ended; err != nil {
				t.Error(err)
			}
		})
		time.Sleep(duration)
		reader, err := history.OpenReader(t.Context(), config.History)
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		if err := reader.Read(t.Context(), func(view *history.View) { silences = view.Silences() }); err != nil {
			t.Fatal(err)
		}
		for index, silence := range silences {
			silences[index].Since = time.Unix(silence.Since.Unix()-began.Unix(), 0)
		}
	})
	return silences
}

func TestTheHistoryLearnsOfSilentSources(t *testing.T) {
	quiet, down := func(state.Observer) {}, look{err: errors.New("controller is down")}
	loseNodes := func(observer state.Observer) {
		time.Sleep(31 * time.Second)
		observer.Reached(state.KindNode, errors.New("connection refused"))
	}
	for name, test := range map[string]struct {
		kubernetes script
		slurm      SlurmSource
		want       []history.Silence
	}{
		"nothing changes":  {quiet, &looks{queue: []look{{}}}, nil},
		"Slurm is missing": {quiet, &looks{queue: []look{{err: slurm.ErrNotInstalled}}}, nil},
		"Slurm comes back": {quiet, &looks{queue: []look{{}, down, down, {}}}, nil},
		"Slurm goes": {quiet, &looks{queue: []look{{}, {}, down}}, []history.Silence{
			{Source: state.KindJob, Since: time.Unix(15, 0), Failure: "controller is down"},
			{Source: state.KindSlurmNode, Since: time.Unix(15, 0), Failure: "controller is down"},
		}},
		"nodes go": {loseNodes, nil, []history.Silence{{Source: state.KindNode, Since: time.Unix(30, 0), Failure: "connection refused"}}},
	} {
		if got := silencesAfter(t, 3*time.Minute, test.kubernetes, test.slurm); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
