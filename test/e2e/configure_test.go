package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

func TestConfigure(t *testing.T) {
	t.Parallel()
	file := filepath.Join(configFolder(t, map[string]string{"cluster.yaml": `
apiVersion: raftup.dev/v1
kind: Cluster
nodeDefaults: {labels: {zone: a}}
nodes: {worker-1: {kubeletArgs: [--max-pods=42]}}
`}), "cluster.yaml")
	c := harness.Create(t, "--config", file)
	pod := c.RunPod(t, harness.Pod("default", "bystander", "worker-1", harness.Idle))
	configure := func(args ...string) harness.Result { return c.Raftup(append([]string{"configure"}, args...)...) }
	await := func(command, want string) {
		t.Helper()
		harness.Eventually(t, command, func() error { return harness.Contains(c.Kubectl(strings.Fields(command)...).Stdout, want) })
	}
	unchanged := func(by string, before *spec.Cluster) {
		t.Helper()
		if now := c.Spec(t); !spec.Alike(before, now) {
			t.Fatalf("%s changed the description\nfrom %+v\nto   %+v", by, before, now)
		}
	}
	const (
		lowPort = "create service nodeport low --tcp=80 --node-port=20080"
		marks   = "get node worker-1 -o jsonpath={.metadata.labels.zone},{.metadata.labels.disk},{.status.capacity.pods}"
	)

	harness.Must(t, harness.Contains(configure("--config", file).OK(t), "No difference"))

	created := c.Spec(t)
	change := []string{"--apiserver-arg", "service-node-port-range=20000-32767", "--node", "worker-1", "--label", "disk=ssd", "--kubelet-arg", "max-pods=43"}
	harness.Must(t, harness.Contains(configure(append(change, "--dry-run")...).OK(t), "+ label disk=ssd"))
	unchanged("--dry-run", created)
	c.Kubectl(strings.Fields(lowPort)...).Fails(t, "valid range")
	await(marks, "a,,42")

	configure(change...).OK(t)
	await(lowPort, "created")
	await(marks, "a,ssd,43")

	changed := c.Spec(t)
	configure("--node", "worker-1", "--kubelet-arg", "no-such-flag=1").Fails(t, "worker-1", "kubelet")
	unchanged("a setting that was rolled back", changed)
	await(`get node worker-1 -o jsonpath={.status.conditions[?(@.type=="Ready")].status}`, "True")
	// A Node stays Ready for a while without its kubelet, and a new pod does not get so.
	c.RunPod(t, harness.Pod("default", "newcomer", "worker-1", harness.Idle))

	harness.Must(t, harness.Contains(configure("--config", file).OK(t), "- label disk=ssd"))
	await(marks, "a,,42")

	c.AwaitOutput(t, pod, "echo here", "here")
	now, err := c.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	harness.Must(t, err)
	if was, is := pod.Status.ContainerStatuses[0], now.Status.ContainerStatuses[0]; is.ContainerID != was.ContainerID || is.RestartCount != 0 {
		t.Errorf("the user's pod restarted: %s", &is)
	}
}
