package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

// gauge is something that a cluster could leak.
type gauge struct{ holder, unit string }

const (
	kibibytes  = "KiB"
	hubName    = "the hub"
	listLinks  = "ip -o link"
	listRoutes = "ip route show table all"
)

// usage is all that a cluster holds at one moment.
type usage map[gauge]int

func measure(t *testing.T, c *harness.Cluster) usage {
	held := usage{}
	held.addProcesses(t)
	for _, node := range spec.Names(c.Spec(t).Nodes) {
		held.addNode(t, c, node)
	}
	hub := c.Hub(t)
	for unit, listing := range map[string]string{"links": listLinks, "routes": listRoutes} {
		harness.Must(t, hub.Do(func() error {
			listed := harness.Run(exec.Command("sh", "-c", listing))
			held[gauge{hubName, unit}] = strings.Count(listed.Stdout, "\n")
			return listed.Err()
		}))
	}
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(t, err)
	for _, dir := range group.Dirs {
		held[gauge{"the cluster", "cgroups"}] += strings.Count(harness.Run(exec.Command("find", dir, "-type", "d")).Stdout, "\n")
	}
	for g, count := range held {
		if count == 0 {
			t.Fatalf("the test sees no %s of %s, so it could not see them grow", g.unit, g.holder)
		}
	}
	return held
}

// addProcesses tells them apart by their ids, so that one that was replaced shows as new.
func (u usage) addProcesses(t *testing.T) {
	all, err := procfs.AllProcs()
	harness.Must(t, err)
	for _, process := range all {
		arguments, _ := process.CmdLine()
		memory, memoryErr := process.ProcSMapsRollup()
		descriptors, descriptorsErr := process.FileDescriptorsLen()
		mounts, mountsErr := process.MountInfo()
		if process.PID <= os.Getpid() || len(arguments) == 0 || memoryErr != nil || descriptorsErr != nil || mountsErr != nil {
			continue // It is the test's own, or has just ended.
		}
		name := fmt.Sprint(filepath.Base(arguments[0]), " ", process.PID)
		if len(arguments) > 1 && !strings.HasPrefix(arguments[1], "-") {
			name = fmt.Sprint(filepath.Base(arguments[0]), " ", filepath.Base(arguments[1]), " ", process.PID)
		}
		u[gauge{name, kibibytes}], u[gauge{name, "descriptors"}], u[gauge{name, "mounts"}] = int(memory.Anonymous>>10), descriptors, len(mounts)
	}
}

// nodeListings print a line for each of their unit.
var nodeListings = map[string]string{
	"lines of rules": "nft list ruleset",
	"links":          listLinks,
	"routes":         listRoutes,
	"files in /run":  "find /run -xdev",
	"files of pods":  "find /var/lib/kubelet /var/log/pods /var/log/containers /var/lib/cni /var/lib/raftup-node/volumes -xdev 2>/dev/null",
}

func (u usage) addNode(t *testing.T, c *harness.Cluster, node string) {
	for unit, listing := range nodeListings {
		count, err := strconv.Atoi(c.Shell(node, listing+" | wc -l").OK(t))
		harness.Must(t, err)
		u[gauge{node, unit}] = count
	}
}
