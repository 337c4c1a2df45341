package bench

import (
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

// BenchmarkSpare times a create that takes a spare with two workers, and then a pause and a resume of that cluster.
func BenchmarkSpare(b *testing.B) {
	times := map[string][]time.Duration{}
	for range runs {
		scope := &cleanups{TB: b}
		timed := func(step string, work func()) {
			began := time.Now()
			work()
			times[step] = append(times[step], time.Since(began))
		}
		harness.Raftup("spare", "add", "--workers", "2").OK(b)
		name := harness.NewName(scope)
		timed("create", func() {
			harness.Must(b, harness.Contains(harness.Raftup("create", "--name", name, "--workers", "2").OK(b), "from a spare"))
		})
		c := harness.Attach(scope, name)
		timed("then-answer", func() { awaitAnswerByName(b, c, "worker-1", "worker-2") })
		harness.Raftup("spare", "remove", "--all").OK(b)
		timed("pause", func() { c.Raftup("pause").OK(b) })
		timed("resume", func() { c.Raftup("resume").OK(b) })
		scope.run()
	}
	for step, took := range times {
		reportSeconds(b, step, median(took))
	}
}
