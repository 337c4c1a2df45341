package soak

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

const (
	controlPlane = string(spec.ControlPlane)
	// deviceHolder keeps the loop device of a block volume open.
	deviceHolder = `^sleep\x002147483647\x00`
)

// victim is the cluster that gets the faults.
type victim struct {
	*harness.Cluster
	disk *harness.Disk
}

// fault returns when its cause is over.
type fault struct {
	name  string
	apply func(*testing.T, *rand.Rand)
}

func (v victim) faults() []fault {
	faults := []fault{
		{"kill-keeper", killProgram(v.Folder.Keeper())},
		{"kill-cluster-init", func(t *testing.T, _ *rand.Rand) {
			harness.Kill(t, v.Folder.Init())
			v.Raftup("start").OK(t)
		}},
		{"kill-coredns", killMatching(`^\S*coredns\x00`)},
		{"kill-metrics-server", killMatching(`^\S*metrics-server\x00`)},
		{"kill-operator", killMatching(`^\S*raftup\x00operator\x00`)},
		{"kill-shims", killMatching(`^\S*containerd-shim`)},
		{"kill-pause", killMatching(`^/pause\x00`)},
		{"kill-store", killMatching(`^httpd\x00`)},
		{"kill-device-holder", func(t *testing.T, random *rand.Rand) {
			killMatching(deviceHolder)(t, random)
			// Until it is back, the end of the agent would free the device.
			awaitMatching(t, deviceHolder)
		}},
		{"kill-several", v.killSeveral},
		{"stop-cluster", func(t *testing.T, _ *rand.Rand) {
			v.Raftup("stop").OK(t)
			v.Raftup("start").OK(t)
		}},
		{"fill-disk", func(t *testing.T, random *rand.Rand) { v.fillDisk(t, random, func() {}) }},
		{"fill-disk-and-kill", func(t *testing.T, random *rand.Rand) { v.fillDisk(t, random, func() { v.killSeveral(t, random) }) }},
	}
	for _, node := range []string{controlPlane, storeNode} {
		faults = append(faults,
			fault{"kill-init-on-" + node, killProgram(v.Folder.Sandbox(node))},
			fault{"stop-" + node, func(t *testing.T, random *rand.Rand) { v.stopNode(t, random, node) }},
			fault{"cut-link-of-" + node, func(t *testing.T, random *rand.Rand) { v.cutLink(t, random, node) }})
		for _, program := range v.programsOn(node) {
			faults = append(faults, fault{"kill-" + program.Name + "-on-" + node, killProgram(program)})
		}
	}
	return append(faults, v.powerCuts()...)
}

func (v victim) programsOn(node string) (running []process.Record) {
	for _, name := range nodefs.Programs {
		if program := v.Folder.Node(node).Program(name); program.Running() {
			running = append(running, program)
		}
	}
	return running
}

// killProgram strikes a second time, while the program starts again.
func killProgram(program process.Record) func(*testing.T, *rand.Rand) {
	return func(t *testing.T, random *rand.Rand) {
		harness.Kill(t, program)
		time.Sleep(between(random, 0, 2*time.Second))
		harness.Kill(t, program)
	}
}

// killMatching kills every process whose arguments match. The test's PID namespace holds only its own.
func killMatching(pattern string) func(*testing.T, *rand.Rand) {
	return func(t *testing.T, _ *rand.Rand) {
		for _, pid := range awaitMatching(t, pattern) {
			if found, err := os.FindProcess(pid); err == nil {
				_ = found.Kill() // It may have ended with another.
			}
		}
		time.Sleep(time.Second)
	}
}

func awaitMatching(t *testing.T, pattern string) (pids []int) {
	matcher := regexp.MustCompile(pattern)
	harness.Eventually(t, "a process like "+pattern, func() error {
		for pid, arguments := range processes(t) {
			if matcher.Match(arguments) {
				pids = append(pids, pid)
			}
		}
		if len(pids) == 0 {
			return process.ErrNotRunning
		}
		return nil
	})
	return pids
}

// processes returns each one's arguments, which end in NUL. A zombie has none.
func processes(t *testing.T) map[int][]byte {
	entries, err := os.ReadDir("/proc")
	harness.Must(t, err)
	found := map[int][]byte{}
	for _, entry := range entries {
		pid, notPID := strconv.Atoi(entry.Name())
		if arguments, err := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline")); notPID == nil && err == nil {
			found[pid] = arguments
		}
	}
	return found
}

func (v victim) killSeveral(t *testing.T, random *rand.Rand) {
	programs := []process.Record{v.Folder.Keeper()}
	for _, node := range spec.Names(v.Spec(t).Nodes) {
		programs = append(programs, v.programsOn(node)...)
	}
	for _, index := range random.Perm(len(programs))[:len(programs)/2] {
		t.Log("killing", programs[index].LogFile[len(v.Folder.Dir):])
		harness.Must(t, programs[index].Stop(t.Context(), syscall.SIGKILL))
	}
}

// outage is sometimes longer than the 50 s after which Kubernetes gives a node up.
func outage(t *testing.T, random *rand.Rand) time.Duration {
	length := between(random, 5*time.Second, 80*time.Second)
	t.Log("for", length)
	return length
}

func (v victim) stopNode(t *testing.T, random *rand.Rand, node string) {
	v.Raftup("node", "stop", node).OK(t)
	time.Sleep(outage(t, random))
	v.Raftup("node", "start", node).OK(t)
}

func (v victim) cutLink(t *testing.T, random *rand.Rand, name string) {
	defer v.CutLink(t, name)()
	time.Sleep(outage(t, random))
}

// fillDisk keeps the disk full, also of what programs give back meanwhile.
func (v victim) fillDisk(t *testing.T, random *rand.Rand, meanwhile func()) {
	end := time.Now().Add(outage(t, random))
	v.disk.Fill(t)
	for meanwhile(); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		v.disk.Fill(t)
	}
	v.disk.Free(t)
}
