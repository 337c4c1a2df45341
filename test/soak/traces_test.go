package soak

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/store"
	"raftup.dev/raftup/test/harness"
)

// watch notices what clusters of one name leave on the machine.
type watch struct {
	name   string
	before []string
	// volumes are IDs. They tell the test's loop devices from those of the rest of the machine.
	volumes []string
}

// newWatch starts after one whole cycle, which leaves the executable's copy and the empty folders that stay.
func newWatch(t *testing.T) *watch {
	c := harness.Create(t)
	c.LoadBusybox(t)
	w := &watch{name: c.Name}
	if running := w.traces(t); !slices.ContainsFunc(running, func(trace string) bool { return strings.HasPrefix(trace, "cgroup ") }) {
		t.Fatalf("a running cluster's cgroups go unnoticed: %q", running)
	}
	c.Raftup("delete").OK(t)
	await(t, "the first cluster's processes to end", func() error {
		if left := processes(t); len(left) > 2 {
			return fmt.Errorf("besides the test and its init, there are %s", slices.Collect(maps.Values(left)))
		}
		return nil
	})
	w.before = w.traces(t)
	return w
}

func (w *watch) noteVolumes(t *testing.T, c *harness.Cluster, node string) {
	records, err := store.List(c.Folder.Node(node).Path(nodefs.StateDir))
	harness.Must(t, err)
	for _, record := range records {
		w.volumes = append(w.volumes, record.ID)
	}
	if len(w.loopDevices()) == 0 {
		t.Fatal("the volumes' loop devices go unnoticed")
	}
}

// requireNothingLeft gives the kernel time to reap processes and release devices.
func (w *watch) requireNothingLeft(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "nothing to be left", func() error {
		left := slices.DeleteFunc(w.traces(t), func(trace string) bool { return slices.Contains(w.before, trace) })
		if len(left) > 0 {
			return fmt.Errorf("there is still:\n%s", strings.Join(left[:min(len(left), 30)], "\n"))
		}
		return nil
	})
}

func (w *watch) traces(t *testing.T) []string {
	system := harness.Run(exec.Command("sh", "-ec",
		"ip -o link; ip -o address; ip route show table all; nft list ruleset; ss -Hlntu; cat /proc/self/mountinfo")).OK(t)
	traces := slices.Concat(strings.Split(system, "\n"), w.cgroups(t), w.loopDevices(), files(t), kubeconfigEntries(t))
	for pid, arguments := range processes(t) {
		traces = append(traces, fmt.Sprintf("process %d %q", pid, arguments))
	}
	return traces
}

func (w *watch) cgroups(t *testing.T) (found []string) {
	parent, err := cgroup.Parent()
	harness.Must(t, err)
	for _, dir := range parent.Dirs {
		groups, _ := filepath.Glob(filepath.Join(dir, "raftup-"+w.name+"-*"))
		for _, group := range groups {
			found = append(found, "cgroup "+group)
		}
	}
	return found
}

func (w *watch) loopDevices() (found []string) {
	devices, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, device := range devices {
		file, _ := os.ReadFile(device) // It may have just gone.
		if slices.ContainsFunc(w.volumes, func(id string) bool { return strings.Contains(string(file), id) }) {
			found = append(found, fmt.Sprintf("%s is %s", device, file))
		}
	}
	return found
}

// files lists the state folder, and what lies beside the kubeconfig.
func files(t *testing.T) []string {
	found, err := filepath.Glob(filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "*"))
	harness.Must(t, err)
	harness.Must(t, filepath.WalkDir(string(harness.Home()), func(path string, _ fs.DirEntry, _ error) error {
		found = append(found, path)
		return nil
	}))
	return found
}

func kubeconfigEntries(t *testing.T) (found []string) {
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	harness.Must(t, err)
	if entries := len(config.Clusters) + len(config.AuthInfos) + len(config.Contexts); entries > 0 || config.CurrentContext != "" {
		found = append(found, fmt.Sprintf("%d kubeconfig entries, and the current context %q", entries, config.CurrentContext))
	}
	return found
}
