package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

var (
	against        = flag.String("against", "", "other executables in bin for BenchmarkCompare, with commas between them")
	withUser       = flag.Bool("with-user", false, "have BenchmarkCompare also run raftup as an ordinary user")
	pairs          = flag.Int("pairs", 10, "how often BenchmarkCompare runs each executable")
	compareWorkers = flag.Int("workers", 2, "how many workers its clusters have")
	settle         = flag.Duration("settle", 0, "how long it waits after the first answer before it measures memory, and then measures idle CPU")
	loadMegabytes  = flag.Int("load", 0, "the size in MB of an image that it then loads")
)

// oneStart is what one cluster took. Its CPU time is that up to the first answer.
type oneStart struct{ create, answer, cpu, memory, idle, load, stop float64 }

// BenchmarkCompare starts clusters with several executables in turn, so that a drifting machine affects all alike.
func BenchmarkCompare(b *testing.B) {
	var contenders []contender
	for name := range strings.FieldsFuncSeq(harness.ExecutableName+","+*against, func(r rune) bool { return r == ',' }) {
		contenders = append(contenders, contender{executable: name})
	}
	if *withUser {
		contenders = append(contenders, today)
	}
	starts, archive := map[contender][]oneStart{}, ""
	if *loadMegabytes > 0 {
		archive = writeLargeImage(b, 5, *loadMegabytes*1_000_000/5)
	}
	for round := range *pairs {
		for i := range contenders {
			c := contenders[(i+round)%len(contenders)]
			c.do(b, func(scope testing.TB) { starts[c] = append(starts[c], startOnce(b, scope, archive)) })
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, c := range contenders {
		name := c.executable
		if c == today {
			name = "as an ordinary user"
		}
		fmt.Printf("%s: %s\n", name, describeStarts(starts[c], starts[contenders[0]]))
	}
}

func startOnce(b *testing.B, scope testing.TB, archive string) (measured oneStart) {
	began := time.Now()
	c := harness.Create(scope, "--workers", fmt.Sprint(*compareWorkers))
	measured.create = time.Since(began).Seconds()
	awaitAnswerByName(b, c, "worker-1", fmt.Sprint("worker-", *compareWorkers))
	measured.answer, measured.cpu = time.Since(began).Seconds(), usageOf(b, c).cpuSeconds
	time.Sleep(*settle)
	measured.memory = usageOf(b, c).mebibytes
	if *settle > 0 {
		measured.idle = percentOfACore(b, c, *settle)
	}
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
	for _, column := range []struct {
		format string
		of     func(oneStart) float64
	}{
		{"create %.2f s", func(s oneStart) float64 { return s.create }},
		{"answer %.2f s", func(s oneStart) float64 { return s.answer }},
		{"CPU %.2f s", func(s oneStart) float64 { return s.cpu }},
		{"PSS %.0f MiB", func(s oneStart) float64 { return s.memory }},
		{"idle %.1f%%", func(s oneStart) float64 { return s.idle }},
		{"load %.2f s", func(s oneStart) float64 { return s.load }},
		{"stop %.2f s", func(s oneStart) float64 { return s.stop }},
	} {
		values, above := make([]float64, len(starts)), 0
		for round, start := range starts {
			if values[round] = column.of(start); values[round] > column.of(first[round]) {
				above++
			}
		}
		parts = append(parts, fmt.Sprintf(column.format+" (%d above)", median(values), above))
	}
	return strings.Join(parts, ", ")
}
