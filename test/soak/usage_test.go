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

const kibibytes = "KiB"

// usage is all that a cluster holds at one moment.
type usage map[gauge]int

func measure(t *testing.T, c *harness.Cluster) usage {
	held := usage{}
	held.addProcesses(t)
	for _, node := range spec.Names(c.Spec(t).Nodes) {
		held.addNode(t, c, node)
	}
	harness.Must(t, c.Hub(t).Do(func() error {
		rules := harness.Run(exec.Command("nft", "list", "ruleset"))
		held[gauge{"the hub", "lines of rules"}] = strings.Count(rules.Stdout, "\n")
		return rules.Err()
	}))
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(t, err)
	for _, dir := range group.Dirs {
		held[gauge{"the cluster", "cgroups"}] += strings.Count(harness.Run(exec.Command("find", dir, "-type", "d")).Stdout, "\n")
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

func (u usage) addNode(t *testing.T, c *harness.Cluster, node string) {
	for unit, listing := range map[string]string{
		"lines of rules": "nft list ruleset",
		"links":          "ip -o link",
		"routes":         "ip route show table all",
		"files in /run":  "find /run -xdev",
		"files of pods":  "find /var/lib/kubelet /var/log/pods /var/log/containers /var/lib/cni /var/lib/raftup-node/volumes -xdev 2>/dev/null",
	} {
		count, err := strconv.Atoi(c.Shell(node, listing+" | wc -l").OK(t))
		harness.Must(t, err)
		u[gauge{node, unit}] = count
	}
}
