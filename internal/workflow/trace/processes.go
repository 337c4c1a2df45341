package trace

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/release"
)

const (
	sampleInterval = 100 * time.Millisecond
	// tick is the unit of CPU time in /proc, on every architecture that Go supports.
	tick = 10 * time.Millisecond
)

// sighting is what is known of one process.
type sighting struct {
	row         Row
	first, last time.Time
	cpu         time.Duration
}

// Processes samples the programs in a cluster's cgroup until ctx ends. The
// first level of cgroups names the groups. A program's CPU time includes that of
// its ended children, such as runc and nft, which are too brief to be sampled.
func (t *Timeline) Processes(ctx context.Context, cluster cgroup.Group) {
	seen := map[int]*sighting{}
	for ticks := time.Tick(sampleInterval); ctx.Err() == nil; <-ticks {
		t.sample(cluster, seen)
	}
	for _, process := range seen {
		if process.last.After(process.first) {
			t.span(process.row, process.row.Name, process.first, process.last, process.cpu)
		}
	}
}

func (t *Timeline) sample(cluster cgroup.Group, seen map[int]*sighting) {
	now := time.Now()
	for pid, path := range cluster.Members() {
		name, cpu, found := inspect(pid)
		if !found {
			continue
		}
		if seen[pid] == nil {
			seen[pid] = &sighting{first: now, last: now}
		}
		group, _, _ := strings.Cut(path, "/")
		t.update(seen[pid], Row{group, fmt.Sprint(name, " ", pid)}, cpu, now)
	}
}

func (t *Timeline) update(process *sighting, row Row, cpu time.Duration, now time.Time) {
	if elapsed := now.Sub(process.last); elapsed > 0 {
		t.load(row, process.last, (cpu-process.cpu).Seconds()/elapsed.Seconds())
	}
	process.row, process.last, process.cpu = row, now, cpu
}

func inspect(pid int) (name string, cpu time.Duration, found bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return "", 0, false
	}
	command, _ := process.CmdLine()
	stat, err := process.Stat()
	if err != nil || len(command) == 0 {
		return "", 0, false
	}
	if name = filepath.Base(command[0]); name == release.Executable && len(command) > 1 {
		name = command[1]
	}
	return name, time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick, true
}
