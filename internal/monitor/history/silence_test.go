package history_test

import (
	"slices"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/state"
)

func TestSilences(t *testing.T) {
	story := fixture.New(t)
	hear := func(second int, source state.Kind, failure string) {
		story.Add(history.Heard{At: fixture.At(second), Source: source, Failure: failure})
	}
	expect := func(second int, want ...history.Silence) {
		t.Helper()
		reader := story.Reader()
		reader.Now = func() time.Time { return fixture.At(second) }
		var got []history.Silence
		if err := reader.Read(t.Context(), func(view *history.View) { got = view.Silences() }); err != nil || !slices.Equal(got, want) {
			t.Errorf("at %d s, got %v, %v, want %v", second, got, err, want)
		}
	}
	silence := func(source state.Kind, since int, failure string) history.Silence {
		return history.Silence{Source: source, Since: fixture.At(since), Failure: failure}
	}
	expect(0)
	watch(story, 10)
	hear(10, state.KindPod, "")
	hear(10, state.KindJob, "")
	expect(12)
	hear(20, state.KindJob, "refused")
	hear(30, state.KindJob, "timed out")
	expect(32, silence(state.KindJob, 10, "timed out"))
	hear(40, state.KindJob, "")
	expect(42)

	// The API server is away, so coverage ends while the monitor runs, now without Slurm.
	hear(200, state.KindPod, "refused")
	expect(202, silence(state.KindPod, 10, "refused"), silence(state.KindJob, 40, history.NotAsked))

	// A release that reports on no source takes over, and then stops.
	watch(story, 400)
	expect(402)
	expect(500, silence(state.KindPod, 400, history.MonitorStopped), silence(state.KindNode, 400, history.MonitorStopped),
		silence(state.KindVolume, 400, history.MonitorStopped), silence(state.KindEvent, 400, history.MonitorStopped))
}
