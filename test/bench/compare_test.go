package bench

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/test/harness"
)

var (
	against        = flag.String("against", "", "other executables in bin for BenchmarkCompare, with commas between them")
	withUser       = flag.Bool("with-user", false, "have BenchmarkCompare also run raftup as an ordinary user")
	pairs          = flag.Int("pairs", 10, "how often BenchmarkCompare runs each executable")
	compareWorkers = flag.Int("workers", 2, "how many workers its clusters have")
	settle         = flag.Duration("settle", 0, "how long it waits after the first answer before it measures memory")
	loadMegabytes  = flag.Int("load", 0, "the size in MB of an image that it then loads")
)

// oneStart is what one cluster took. Its CPU time is that up to the first answer.
type oneStart struct{ create, answer, cpu, memory, load, stop float64 }

// BenchmarkCompare starts clusters with several executables in turn, so that a drifting machine affects all alike.
func BenchmarkCompare(b *testing.B) {
	names := strings.FieldsFunc(harness.ExecutableName+","+*against, func(r rune) bool { return r == ',' })
	const asUser = "as an ordinary user"
	if *withUser {
		names = append(names, asUser)
	}
	defer func() { harness.ExecutableName, harness.Caller = names[0], nil }()
	starts, archive := map[string][]oneStart{}, ""
	if *loadMegabytes > 0 {
		archive = writeLargeImage(b, 5, *loadMegabytes*1_000_000/5)
	}
	// The first round only stores each executable.
	for round := range 1 + *pairs {
		for i := range names {
			name := names[(i+round)%len(names)]
			harness.ExecutableName, harness.Caller = name, nil
			b.Setenv(home.Variable, filepath.Join(harness.Scratch(), "home-"+name))
			if name == asUser {
				harness.ExecutableName, harness.Caller = names[0], &harness.Developer
				b.Setenv(home.Variable, string(harness.Developer.State()))
			}
			if measured := startOnce(b, archive); round > 0 {
				starts[name] = append(starts[name], measured)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, name := range names {
		fmt.Printf("%s: %s\n", name, describeStarts(starts[name], starts[names[0]]))
	}
}

func startOnce(b *testing.B, archive string) (measured oneStart) {
	scope := &cleanups{TB: b}
	defer scope.run()
	began := time.Now()
	c := harness.Create(scope, "--workers", fmt.Sprint(*compareWorkers))
	measured.create = time.Since(began).Seconds()
	awaitAnswerByName(b, c, "worker-1", fmt.Sprint("worker-", *compareWorkers))
	measured.answer, measured.cpu = time.Since(began).Seconds(), usageOf(b, c).cpuSeconds
	time.Sleep(*settle)
	measured.memory = usageOf(b, c).mebibytes
	if began = time.Now(); archive != "" {
		c.Raftup("load-image", archive).OK(b)
		measured.load = time.Since(began).Seconds()
	}
	began = time.Now()
	c.Raftup("stop").OK(b)
	measured.stop = time.Since(began).Seconds()
	return measured
}

// describeStarts gives each median, and in how many rounds the figure was above that of the first executable.
func describeStarts(starts, first []oneStart) string {
	var parts []string
	for _, figure := range []struct {
		format string
		of     func(oneStart) float64
	}{
		{"create %.2f s", func(s oneStart) float64 { return s.create }},
		{"answer %.2f s", func(s oneStart) float64 { return s.answer }},
		{"CPU %.2f s", func(s oneStart) float64 { return s.cpu }},
		{"PSS %.0f MiB", func(s oneStart) float64 { return s.memory }},
		{"load %.2f s", func(s oneStart) float64 { return s.load }},
		{"stop %.2f s", func(s oneStart) float64 { return s.stop }},
	} {
		values, above := make([]float64, len(starts)), 0
		for round, start := range starts {
			if values[round] = figure.of(start); values[round] > figure.of(first[round]) {
				above++
			}
		}
		parts = append(parts, fmt.Sprintf(figure.format+" (%d above)", median(values), above))
	}
	return strings.Join(parts, ", ")
}
