package soak

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

func TestCycles(t *testing.T) {
	t.Log("seed", *seed)
	random, watch := dice(t), newWatch(t)
	var times []time.Duration
	for cycle := range *cycles {
		workers, ending := random.IntN(3), pick(random, "running", "running", "stopped", "killed")
		withVolumes := cycle%5 == 0
		passed := t.Run(fmt.Sprintf("%d-workers=%d-volumes=%t-%s", cycle+1, workers, withVolumes, ending), func(t *testing.T) {
			began := time.Now()
			harness.Raftup("create", "--name", watch.name, "--workers", strconv.Itoa(workers), "--port", "18081:80").OK(t)
			c := harness.Attach(t, watch.name)
			if withVolumes {
				node := spec.Names(c.Spec(t).Nodes)[workers]
				startStore(t, c, node)
				watch.noteVolumes(t, c, node)
			}
			switch ending {
			case "stopped":
				c.Raftup("stop").OK(t)
			case "killed":
				harness.Kill(t, c.Folder.Init())
			}
			c.Raftup("delete").OK(t)
			watch.requireNothingLeft(t)
			times = append(times, time.Since(began))
		})
		if !passed {
			return
		}
	}
	logTimes(t, "cycles left nothing", times)
}
