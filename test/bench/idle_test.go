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

// idleRows measures what all the processes of a cluster with two workers
// use while it does nothing, and what further workers add to the memory.
func idleRows(b *testing.B) []row {
	return inTurn(b, today, func(scope testing.TB, _ contender) []float64 {
		c := harness.Create(scope, "--workers", "2")
		time.Sleep(idleAfter)
		cpu, three := percentOfACore(b, c, idleWindow), usageOf(b, c)
		for range furtherNodes {
			c.Raftup("node", "add").OK(b)
		}
		time.Sleep(idleAfter)
		return []float64{three.mebibytes, three.ofFiles, (usageOf(b, c).mebibytes - three.mebibytes) / furtherNodes, cpu}
	},
		row{title: "Idle memory, three nodes", unit: "MiB"}.target(650, 650/740.0),
		row{title: "Of that, pages of programs and other files", unit: "MiB"},
		row{title: "Each further node", unit: "MiB"}.target(45, 45/56.0),
		row{title: "Idle CPU", unit: "% of a core"}.target(8, 8/16.0))
}

func percentOfACore(b *testing.B, c *harness.Cluster, window time.Duration) float64 {
	before := usageOf(b, c)
	time.Sleep(window)
	return 100 * (usageOf(b, c).cpuSeconds - before.cpuSeconds) / window.Seconds()
}

type usage struct{ mebibytes, ofFiles, cpuSeconds float64 }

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
			total.ofFiles += (float64(memory.Pss) - float64(memory.Anonymous)) / (1 << 20)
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
