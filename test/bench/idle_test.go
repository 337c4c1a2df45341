package bench

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/test/harness"
)

const (
	// idleAfter is how long a cluster is left alone before it is measured.
	idleAfter = 20 * time.Second
	// idleWindow spans one round of the loops that run twice a minute.
	idleWindow   = 30 * time.Second
	furtherNodes = 4
)

// BenchmarkIdle measures what all the processes of a cluster with two workers
// use while it does nothing, and what further workers add to the memory.
func BenchmarkIdle(b *testing.B) {
	var memory, cpu, perNode []float64
	for range runs {
		scope := &cleanups{TB: b}
		c := harness.Create(scope, "--workers", "2")
		time.Sleep(idleAfter)
		before := usageOf(b, c)
		time.Sleep(idleWindow)
		after := usageOf(b, c)
		for range furtherNodes {
			c.Raftup("node", "add").OK(b)
		}
		time.Sleep(idleAfter)
		memory = append(memory, before.mebibytes)
		cpu = append(cpu, 100*(after.cpuSeconds-before.cpuSeconds)/idleWindow.Seconds())
		perNode = append(perNode, (usageOf(b, c).mebibytes-after.mebibytes)/furtherNodes)
		scope.run()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(memory), "PSS-MiB")
	b.ReportMetric(median(perNode), "further-node-MiB")
	b.ReportMetric(median(cpu), "percent-of-a-core")
}

type usage struct{ mebibytes, cpuSeconds float64 }

// usageOf adds up proportional set sizes, and CPU times with those of ended children.
func usageOf(b *testing.B, c *harness.Cluster) (total usage) {
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(b, err)
	for pid := range group.Members() {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if memory, err := process.ProcSMapsRollup(); err == nil {
			total.mebibytes += float64(memory.Pss) / (1 << 20)
		}
		if stat, err := process.Stat(); err == nil {
			total.cpuSeconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
		}
	}
	if total.mebibytes == 0 {
		b.Fatalf("no process in %s", group.Dirs[0])
	}
	return total
}
