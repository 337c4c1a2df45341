package bench

import (
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

// spareRows times a create that takes a spare with two workers, and then a pause and a resume of that cluster.
func spareRows(b *testing.B) []row {
	var create, answer, pause, paused, resume []float64
	timed := func(times *[]float64, work func()) {
		began := time.Now()
		work()
		*times = append(*times, time.Since(began).Seconds())
	}
	for range runs {
		today.do(b, func(scope testing.TB) {
			harness.Raftup("spare", "add", "--workers", "2").OK(b)
			name := harness.NewName(scope)
			timed(&create, func() {
				harness.Must(b, harness.Contains(harness.Raftup("create", "--name", name, "--workers", "2").OK(b), "from a spare"))
			})
			c := harness.Attach(scope, name)
			timed(&answer, func() { awaitAnswerByName(b, c, "worker-1", "worker-2") })
			harness.Raftup("spare", "remove", "--all").OK(b)
			timed(&pause, func() { c.Raftup("pause").OK(b) })
			paused = append(paused, percentOfACore(b, c, 3*time.Second))
			timed(&resume, func() { c.Raftup("resume").OK(b) })
		})
	}
	return []row{
		{title: "With a spare: create returns", unit: "s", today: median(create), most: 0.5},
		{title: "With a spare: from then to the first answer", unit: "s", today: median(answer)},
		{title: "pause", unit: "s", today: median(pause)},
		{title: "CPU while paused", unit: "% of a core", today: median(paused)},
		{title: "resume", unit: "s", today: median(resume), most: 1},
	}
}
