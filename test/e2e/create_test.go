package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

func requireNoCluster(t *testing.T, name string) {
	t.Helper()
	if _, err := os.Stat(harness.Home().Cluster(name).Dir); err == nil {
		t.Errorf("the folder of %s is left", name)
	}
	parent, err := cgroup.Parent()
	harness.Must(t, err)
	for _, dir := range parent.Dirs {
		groups, _ := filepath.Glob(filepath.Join(dir, "raftup-"+name+"-*"))
		if len(groups) > 0 {
			t.Errorf("cgroups are left: %v", groups)
		}
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	state := filepath.Join(t.TempDir(), "state")
	for _, bad := range []struct{ args, want string }{
		{"create --name ../up", "name"},
		{"create --name=", "name"},
		{"create --workers 251", "250"},
		{"create --workers -1", "250"},
		{"create --cpus 0", "--cpus"},
		{"create --cpus 4096", "this machine has"},
		{"create --memory lots", "--memory"},
		{"create --memory 60Ti", "this machine has"},
		{"create --mount /no/such/folder:/data", "/no/such/folder"},
		{"create --autostart", "needs systemd"},
		{"create other", "--name"},
		{"delete other", "--name"},
		{"start", "no cluster named"},
		{"status", "no cluster named"},
		{"kubectl --name absent get nodes", "no cluster named"},
		{"node reboot", "unknown command"},
		{"keeper", "raftup start"},
	} {
		cmd := harness.Command(strings.Fields(bad.args)...)
		cmd.Env = append(cmd.Environ(), "RAFTUP_HOME="+state)
		harness.Run(cmd).Fails(t, bad.want)
		if _, err := os.Stat(state); err == nil {
			t.Fatalf("`%s` made the state folder", bad.args)
		}
	}
	c := harness.Shared(t)
	c.Raftup("create").Fails(t, "exists already")
	c.Kubectl("get", "nodes").OK(t)
}

func TestFailedCreateNamesTheCause(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "cluster.yaml")
	harness.Must(t, os.WriteFile(config, []byte("apiVersion: raftup.dev/v1\nkind: Cluster\nkubernetes:\n  apiServerArgs: [--no-such-flag=1]\n"), 0o644))
	name := harness.NewName(t)

	harness.Raftup("create", "--name", name, "--config", config).Fails(t, "kube-apiserver on control-plane keeps failing", "unknown flag: --no-such-flag")
	requireNoCluster(t, name)
	harness.Raftup("create", "--name", name, "--timeout", "300ms").Fails(t, "out of time after 300ms")
	requireNoCluster(t, name)

	harness.Raftup("create", "--name", name, "--config", config, "--retain").Fails(t, "The cluster was kept")
	if status := harness.DecodeJSON[cluster.Status](t, harness.Raftup("status", "--name", name, "-o", "json")); status.State != cluster.Incomplete {
		t.Errorf("the retained cluster is %s", status.State)
	}
	harness.Must(t, harness.Contains(harness.Raftup("node", "logs", "--name", name, "control-plane", "kube-apiserver").OK(t), "--no-such-flag"))
	harness.Raftup("delete", "--name", name).OK(t)
	requireNoCluster(t, name)
}

// signalDuringCreate signals create when it begins to wait for its nodes, and returns its exit code and messages.
func signalDuringCreate(t *testing.T, name string, signal syscall.Signal) (int, string) {
	cmd := harness.Command("create", "--name", name)
	stderr, err := cmd.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	var messages strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Fprintln(&messages, lines.Text())
		if strings.HasPrefix(lines.Text(), "Waiting for control-plane") {
			harness.Must(t, cmd.Process.Signal(signal))
		}
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), messages.String()
}

func TestInterruptedCreate(t *testing.T) {
	t.Parallel()
	name := harness.NewName(t)
	if code, messages := signalDuringCreate(t, name, syscall.SIGINT); code != 130 || !strings.Contains(messages, "error: interrupted") {
		t.Errorf("Ctrl-C gave exit code %d and:\n%s", code, messages)
	}
	requireNoCluster(t, name)

	signalDuringCreate(t, name, syscall.SIGKILL)
	harness.Raftup("start", "--name", name).Fails(t, "not created or deleted completely")
	// Not even a damaged description stands in the way.
	harness.Must(t, os.WriteFile(harness.Home().Cluster(name).SpecFile(), []byte("{"), 0o600))
	harness.Raftup("delete", "--name", name).OK(t)
	requireNoCluster(t, name)
}

// TestThreeClustersAtOnce is not parallel, since it is load enough by itself.
func TestThreeClustersAtOnce(t *testing.T) {
	names := []string{harness.NewName(t), harness.NewName(t), harness.NewName(t)}
	results := make([]harness.Result, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { results[i] = harness.Raftup("create", "--name", name) })
	}
	group.Wait()
	for i, name := range names {
		results[i].OK(t)
		if strings.Contains(results[i].Stderr, "\x1b") {
			t.Errorf("progress outside a terminal is not plain: %q", results[i].Stderr)
		}
		c := harness.Attach(t, name)
		// With no node given, this also shows that a lone control plane takes pods.
		exposePod(t, c, c.CreatePod(t, helloPod("default", name, "")), corev1.ServiceTypeClusterIP, 8080)
	}
	for _, name := range names {
		c := harness.Attach(t, name)
		c.AwaitPod(t, helloPod("default", name, ""), harness.Ready)
		// Through the shared kubeconfig, which all three wrote at once.
		kubectl := &exec.Cmd{Path: harness.Executable(), Args: []string{"kubectl", "--context", "raftup-" + name, "exec", name, "--", "/hello", "get", "http://" + name + ".default"}}
		harness.Must(t, harness.Contains(harness.Run(kubectl).OK(t), "Hello from "+name))
	}
}

func TestNodeSizeIsReportedAndEnforced(t *testing.T) {
	t.Parallel()
	name := harness.NewName(t)
	cmd := harness.Command("create", "--name", name, "--cpus", "0.5", "--memory", "400Mi", "--disable", "operator,metrics-server")
	cmd.Env = append(cmd.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	harness.Must(t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // A terminal ends with an error.
	if err := cmd.Wait(); err != nil || !strings.Contains(string(screen), "\r\x1b[K✓ Starting the control plane") {
		t.Fatalf("create on a terminal: %v\n%q", err, screen)
	}
	c := harness.Attach(t, name)
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "control-plane", metav1.GetOptions{})
	harness.Must(t, err)
	if cpu, memory := node.Status.Allocatable.Cpu(), node.Status.Allocatable.Memory(); cpu.MilliValue() != 500 || memory.Value() != 400<<20 {
		t.Errorf("allocatable is %s CPUs and %s", cpu, memory)
	}

	// Neither pod has limits of its own.
	c.RunPod(t, harness.Pod("default", "spinner", "", "while :; do :; done"))
	harness.Eventually(t, "the node's pods to be throttled", func() error {
		return c.Shell("control-plane", `cd /sys/fs/cgroup/kubepods || cd /sys/fs/cgroup/cpu/kubepods
			grep -h '^50000' cpu.max cpu.cfs_quota_us 2>/dev/null | grep . && grep '^nr_throttled [1-9]' cpu.stat`).Err()
	})
	c.Kubectl("delete", "pod", "spinner").OK(t)
	hog := harness.Pod("default", "hog", "", "exec dd if=/dev/zero of=/dev/null bs=600M count=1")
	hog.Spec.RestartPolicy = corev1.RestartPolicyNever
	// The kernel kills the first, unless the kubelet is quicker. The second is within the kernel's limit, and so left to the kubelet.
	holder := harness.Pod("default", "holder", "", "mkfifo /tmp/unread && exec dd if=/dev/zero bs=400M count=1 1<>/tmp/unread")
	// A node that has just evicted a pod refuses those that request nothing.
	holder.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Mi")}
	holder.Spec.RestartPolicy = corev1.RestartPolicyNever
	for _, pod := range []*corev1.Pod{hog, holder} {
		if code := c.AwaitExitCode(t, c.CreatePod(t, pod)); code != 137 {
			t.Errorf("pod %s is larger than its node, and ended with %d", pod.Name, code)
		}
	}
}
