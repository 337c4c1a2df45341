package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// hostState lists what a cluster must leave as it is.
func hostState(t *testing.T) []string {
	t.Helper()
	list := exec.Command("sh", "-ec", "ip -o link; ip -o address; ip route show table all; ip rule; nft list ruleset; cat /proc/self/mountinfo")
	list.SysProcAttr = &unix.SysProcAttr{AmbientCaps: []uintptr{unix.CAP_NET_ADMIN}}
	state := harness.Run(list).OK(t)
	lines := strings.Split(state, "\n")
	// The kernel moves these by itself.
	counters := []string{"/proc/sys/kernel/ns_last_pid", "/proc/sys/kernel/perf_event_max_sample_rate"}
	harness.Must(t, filepath.Walk("/proc/sys", func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o600 == 0o600 && !slices.Contains(counters, path) && !strings.HasSuffix(path, "stat_refresh") {
			value, _ := os.ReadFile(path)
			lines = append(lines, path+" = "+string(value))
		}
		return nil
	}))
	return lines
}

// traces is what a running cluster has on the machine.
type traces struct {
	paths []string
	// processes are pidfds.
	processes []int
}

func findTraces(t *testing.T, c *harness.Cluster) traces {
	t.Helper()
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(t, err)
	found := traces{paths: append(group.Dirs, c.Folder.Dir)}
	harness.Must(t, filepath.WalkDir(group.Dirs[0], func(dir string, _ fs.DirEntry, _ error) error {
		members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		for member := range strings.FieldsSeq(string(members)) {
			var pid int
			_, _ = fmt.Sscan(member, &pid)
			if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
				found.processes = append(found.processes, pidfd)
				t.Cleanup(func() { unix.Close(pidfd) })
			}
		}
		return nil
	}))
	if len(found.processes) < 10 {
		t.Fatalf("the cluster's cgroup holds only %d processes", len(found.processes))
	}
	return found
}

func (tr traces) requireGone(t *testing.T) {
	t.Helper()
	for _, path := range tr.paths {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
	for _, pidfd := range tr.processes {
		if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0); ended == 0 {
			info, _ := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", pidfd))
			t.Errorf("a process is left:\n%s", info)
		}
	}
}

// TestHostStaysAsItWas is not parallel, since other tests add links and mounts of their own.
func TestHostStaysAsItWas(t *testing.T) {
	// A module that the kernel loads for the first cluster brings settings of its own.
	harness.Shared(t)
	before := hostState(t)
	requireUnchanged := func(when string) {
		t.Helper()
		if diff := cmp.Diff(before, hostState(t)); diff != "" {
			t.Errorf("the host has changed %s:\n%s", when, diff)
		}
	}
	for _, killed := range []bool{false, true} {
		c := harness.Create(t, "--workers", "1")
		pod := helloPod(c.Namespace(t), "server", "worker-1")
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: 8080}}
		exposePod(t, c, c.RunPod(t, pod), corev1.ServiceTypeNodePort, 8080)
		requireUnchanged("while a cluster runs")

		running := findTraces(t, c)
		if killed {
			harness.Kill(t, c.Folder.Init())
		}
		c.Raftup("delete").OK(t)
		running.requireGone(t)
		requireUnchanged("after delete")
		if config, _ := os.ReadFile(os.Getenv("KUBECONFIG")); strings.Contains(string(config), "raftup-"+c.Name+"\n") {
			t.Error("the kubeconfig still holds the cluster")
		}
	}
}

// TestDeleteNeverCrossesAMount is not parallel, since a cluster made meanwhile would copy its mount.
func TestDeleteNeverCrossesAMount(t *testing.T) {
	precious := t.TempDir()
	marker := filepath.Join(precious, "marker")
	harness.Must(t, os.WriteFile(marker, nil, 0o644))
	c := harness.Create(t, "--mount", precious+":/data")
	inside := c.Folder.Node("control-plane").Path(nodefs.KubeletDir + "/mounted")
	harness.Must(t, os.Mkdir(inside, 0o755))
	harness.Must(t, unix.Mount(precious, inside, "", unix.MS_BIND, ""))

	result := c.Raftup("delete")
	harness.Must(t, unix.Unmount(inside, 0))
	result.Fails(t, inside, "unmount it")
	c.Raftup("start").Fails(t, "raftup delete")
	c.Raftup("delete").OK(t)
	_, err := os.Stat(marker)
	harness.Must(t, err)
	harness.Must(t, harness.Contains(c.Raftup("delete").OK(t), "no cluster named"))
}
