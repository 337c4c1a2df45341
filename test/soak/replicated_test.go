package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// TestControlPlaneFaults strikes one of three control planes at a time, while clients read and write.
func TestControlPlaneFaults(t *testing.T) {
	t.Log("seed", *seed)
	random, c := dice(t), harness.Create(t, "--control-planes", "3", "--disable", "operator,metrics-server")
	history := recordHistory(t, c)
	var outages []time.Duration
	for strikes, faults := 0, controlPlaneFaults(c); strikes < *controlPlaneStrikes; {
		for _, index := range random.Perm(len(faults))[:min(len(faults), *controlPlaneStrikes-strikes)] {
			strikes++
			// Half of the faults strike etcd's leader.
			node := c.AwaitMembers(t, 3)[max(0, random.IntN(4)-1)]
			history.awaitServers(t)
			began := time.Now()
			mend := faults[index].apply(t, node)
			outage := c.AwaitWrite(t, began)
			time.Sleep(between(random, 0, time.Second))
			mend()
			outages = append(outages, outage)
			t.Logf("%s on %s: the API took a write after %s", faults[index].name, node, outage)
		}
	}
	c.AwaitMembers(t, 3)
	history.awaitServers(t)
	history.requireLinearizable(t)
	logTimes(t, "faults outlasted", outages)
}

// controlPlaneFault returns the way back.
type controlPlaneFault struct {
	name  string
	apply func(t testing.TB, node string) (mend func())
}

func controlPlaneFaults(c *harness.Cluster) []controlPlaneFault {
	kill := func(programs ...string) func(testing.TB, string) func() {
		return func(t testing.TB, node string) func() {
			for _, program := range programs {
				harness.Kill(t, c.Folder.Node(node).Program(program))
			}
			return func() {}
		}
	}
	return []controlPlaneFault{
		{"freeze", c.Freeze},
		{"cut-link", c.CutLink},
		{"kill-etcd", kill(nodefs.Etcd)},
		{"kill-api-server", kill(nodefs.APIServer)},
		{"kill-agent-and-etcd", kill(nodefs.Agent, nodefs.Etcd)},
		{"kill-init", func(t testing.TB, node string) func() {
			harness.Kill(t, c.Folder.Sandbox(node))
			return func() {}
		}},
		{"suspend-etcd", func(t testing.TB, node string) func() {
			etcd, err := c.Folder.Node(node).Program(nodefs.Etcd).Open()
			harness.Must(t, err)
			harness.Must(t, etcd.Signal(syscall.SIGSTOP))
			return func() {
				defer etcd.Close()
				harness.Must(t, etcd.Signal(syscall.SIGCONT))
			}
		}},
		{"wipe-etcd", func(t testing.TB, node string) func() {
			harness.Must(t, os.Rename(c.Folder.Node(node).Path(nodefs.EtcdDir), filepath.Join(c.Folder.Dir, fmt.Sprint("wiped-", time.Now().UnixNano()))))
			return kill(nodefs.Etcd)(t, node)
		}},
	}
}
