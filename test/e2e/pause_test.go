package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

func TestPause(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--workers", "1", "--port", "18461:30080", "--disable", "metrics-server")
	// After 30 s a kubelet doubts its runtime, and after 50 s the controller manager the kubelet.
	outlastPause(t, c, 55*time.Second, func() {
		for _, command := range []string{
			"kubectl get nodes", "node add", "node shell worker-1 -- true", "node ps worker-1", "exec -- true", "port add 18462:30081", "image remove app:1",
			"load-image " + markedArchive(t, "app:1", "app"), "snapshot save paused", "backup save " + filepath.Join(t.TempDir(), "backup.zip"), "volume list",
		} {
			c.Raftup(strings.Fields(command)...).Fails(t, "is paused", "raftup resume")
		}
		c.Raftup("support-bundle", filepath.Join(t.TempDir(), "bundle.tar.gz")).OK(t)
		c.Raftup("node", "logs", "worker-1", "kubelet").OK(t)
		c.Raftup("pause").OK(t)
		if listens("127.0.0.1:18461") {
			t.Error("a port takes connections that nothing answers")
		}
		other, err := net.Listen("tcp", "127.0.0.1:18461")
		harness.Must(t, err)
		defer other.Close()
		c.Raftup("resume").Fails(t, "stays paused", "18461")
	})
	c.Raftup("resume").OK(t)

	t.Log("a pause that was cut short")
	c.Raftup("pause").OK(t)
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(t, err)
	harness.Must(t, group.Thaw())
	c.Raftup("start").OK(t)

	c.Raftup("pause").OK(t)
	c.Raftup("stop").OK(t)
	c.Raftup("resume").Fails(t, "is stopped", "raftup start")
	c.Raftup("start").OK(t)
	awaitNoGuard(t, c)
	// It is deleted while paused.
	c.Raftup("pause").OK(t)
}

func TestLongPauseOfThreeControlPlanes(t *testing.T) {
	t.Parallel()
	// After 3 minutes, a kubelet also doubts its view of the containers.
	outlastPause(t, harness.Create(t, "--control-planes", "3", "--workers", "1"), 190*time.Second, func() {})
}

// outlastPause fails if a node, a pod or a program has taken any notice of it.
func outlastPause(t *testing.T, c *harness.Cluster, length time.Duration, meanwhile func()) {
	pod := harness.Pod("default", "sleeper", "worker-1", harness.Idle)
	pod.Spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}, PeriodSeconds: 2}
	pod = c.RunPod(t, pod)
	c.Kubectl("wait", "pods", "--all", "--all-namespaces", "--for", "condition=Ready", "--timeout", "2m").OK(t)
	standing := func() string {
		return c.Kubectl("get", "nodes,pods", "--all-namespaces", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.conditions[?(@.type=="Ready")].status} `+
			`{.status.conditions[?(@.type=="Ready")].lastTransitionTime} {.status.containerStatuses[*].containerID}{"\n"}{end}`).OK(t)
	}
	before := standing()

	c.Raftup("pause").OK(t)
	end := time.Now().Add(length)
	if status := harness.DecodeJSON[cluster.Status](t, c.Raftup("status", "-o", "json")); status.State != cluster.Paused || status.Nodes[0].State != cluster.NodePaused {
		t.Errorf("the status is %+v", status)
	}
	switches := contextSwitches(t, c)
	meanwhile()
	time.Sleep(time.Until(end))
	if now := contextSwitches(t, c); now != switches {
		t.Errorf("its processes have run: %s, and then %s", switches, now)
	}

	t.Log(c.Raftup("resume").OK(t))
	c.AwaitOutput(t, pod, "timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo answered", "answered")
	awaitNoGuard(t, c)
	// Another round of the kubelets and the controller manager.
	time.Sleep(12 * time.Second)
	if after := standing(); after != before {
		t.Errorf("it was\n%s\nand is\n%s", before, after)
	}
	if events := c.Kubectl("get", "events", "--all-namespaces", "--field-selector", "reason=NodeNotReady", "-o", "name").OK(t); events != "" {
		t.Errorf("nodes were NotReady: %s", events)
	}
	if status := c.Raftup("status").OK(t); strings.Contains(status, "restarted") || strings.Contains(status, "Warning") {
		t.Error(status)
	}
}

// contextSwitches changes whenever the main thread of one of the cluster's processes runs.
func contextSwitches(t *testing.T, c *harness.Cluster) (counts string) {
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(t, err)
	for pid := range group.Members() {
		statistics, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		harness.Must(t, err)
		_, switches, _ := strings.Cut(string(statistics), "voluntary_ctxt_switches:")
		counts += " " + strings.Fields(switches)[0]
	}
	return counts
}

// awaitNoGuard waits until a node can be NotReady again.
func awaitNoGuard(t *testing.T, c *harness.Cluster) {
	harness.Eventually(t, "the pause's policy to go", func() error {
		left := c.Kubectl("get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name")
		if left.Code != 0 || strings.Contains(left.Stdout, "paused") {
			return fmt.Errorf("%s", left)
		}
		return nil
	})
}
