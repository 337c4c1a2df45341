package e2e

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

func TestNodesComeAndGo(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--disable", "operator,metrics-server")
	c.Raftup("node", "add", "--count", "0").Fails(t, "--count")
	c.Raftup("node", "add", "--count", "251").Fails(t, "250")
	c.Raftup("node", "add", "--taint", "nonsense=:Never").Fails(t, "--taint")
	c.Raftup("node", "remove", "control-plane").Fails(t, "cannot be removed")
	c.Raftup("node", "stop", "worker-7").Fails(t, `no node "worker-7"`)
	c.Raftup("node", "add", "--timeout", "50ms").Fails(t, "out of time")
	if nodes := c.Spec(t).Nodes; len(nodes) != 1 {
		t.Fatalf("a failed add left %v", nodes)
	}

	added := c.Raftup("node", "add", "--count", "2", "--cpus", "1", "--memory", "512Mi",
		"--label", "node-role.kubernetes.io/db=", "--taint", "dedicated=db:PreferNoSchedule").OK(t)
	if added != "worker-1\nworker-2" {
		t.Fatalf("added %q", added)
	}
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "worker-2", metav1.GetOptions{})
	harness.Must(t, err)
	if _, labelled := node.Labels["node-role.kubernetes.io/db"]; !labelled || len(node.Spec.Taints) != 1 || node.Spec.Taints[0].Key != "dedicated" ||
		node.Status.Allocatable.Cpu().MilliValue() != 1000 || node.Status.Allocatable.Memory().Value() != 512<<20 {
		t.Errorf("worker-2 has the labels %v, the taints %v and %v", node.Labels, node.Spec.Taints, node.Status.Allocatable)
	}
	server := c.RunPod(t, helloPod("default", "server", "worker-1"))
	exposePod(t, c, server, corev1.ServiceTypeClusterIP, 8080)
	client := c.RunPod(t, harness.Pod("default", "client", "worker-2", harness.Idle))
	const fetch = "timeout 2 wget -qO- http://server || echo no answer"
	c.AwaitOutput(t, client, fetch, "Hello")

	t.Run("stop and start", func(t *testing.T) {
		c.Raftup("node", "stop", "worker-1").OK(t)
		if state := stateOf(t, c).Nodes[1].State; state != cluster.NodeStopped {
			t.Errorf("worker-1 is %s", state)
		}
		c.AwaitOutput(t, client, fetch, "no answer")
		c.Shell("worker-1", "true").Fails(t, "not running")
		c.Raftup("node", "start", "worker-1").OK(t)
		c.AwaitOutput(t, client, fetch, "Hello")
	})

	t.Run("remove respects a disruption budget", func(t *testing.T) {
		c.AwaitPod(t, server, harness.Ready)
		c.Kubectl("create", "poddisruptionbudget", "server", "--selector=app=server", "--min-available=1").OK(t)
		c.Raftup("node", "remove", "worker-1", "--timeout", "3s").Fails(t, "worker-1 stays", "--force")
		if cordoned := c.Kubectl("get", "node", "worker-1", "-o", "jsonpath={.spec.unschedulable}").OK(t); cordoned != "" {
			t.Error("the node was left cordoned")
		}
		c.Raftup("node", "remove", "worker-1", "--force").OK(t)
	})

	t.Run("a stopped node can be removed", func(t *testing.T) {
		c.Raftup("node", "stop", "worker-2").OK(t)
		c.Raftup("node", "remove", "worker-2").OK(t)
	})

	if left := c.Kubectl("get", "nodes,hosts,pods", "-o", "name").OK(t); left != "node/control-plane\nhost.raftup.dev/control-plane" {
		t.Errorf("left in the API:\n%s", left)
	}
	if folders, _ := os.ReadDir(c.Folder.NodesDir()); len(folders) != 1 {
		t.Errorf("left on disk: %v", folders)
	}
}
