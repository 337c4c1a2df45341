package e2e

import (
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/test/harness"
)

// widgetFile describes one harmless device.
const widgetFile = `{"cdiVersion": "0.6.0", "kind": "vendor.test/widget", "devices": [{"name": "0",
	"containerEdits": {"env": ["WIDGET=0"], "deviceNodes": [{"path": "/dev/widget0", "hostPath": "/dev/zero"}]}}]}`

// expectWidget has one pod get the device, and a second wait for it.
func expectWidget(t *testing.T, c *harness.Cluster, node string, change func(*corev1.Pod)) {
	t.Helper()
	namespace := c.Namespace(t)
	asking := func(name string) *corev1.Pod {
		pod := harness.Pod(namespace, name, "", harness.Idle)
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"vendor.test/widget": resource.MustParse("1")}
		change(pod)
		return pod
	}
	first := c.RunPod(t, asking("first"))
	if got := c.Exec(first, "echo $WIDGET $(head -c 3 /dev/widget0 | wc -c)").OK(t); got != "0 3" || first.Spec.NodeName != node {
		t.Errorf("the pod on %s got %q", first.Spec.NodeName, got)
	}
	c.AwaitPod(t, c.CreatePod(t, asking("second")), func(pod *corev1.Pod) bool {
		return len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Reason == corev1.PodReasonUnschedulable
	})
}

func TestDeviceIsPassedIntoASandboxAsRoot(t *testing.T) {
	t.Parallel()
	name := harness.NewName(t)
	create := func(device string) harness.Result {
		// The CDI file is in a /run that only this command and its cluster see.
		return harness.Run(exec.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none /run; mkdir /run/cdi; echo "$0" >/run/cdi/widget.json; exec "$@"`,
			widgetFile, harness.Executable(), "create", "--name", name, "--device", device))
	}
	create("vendor.test/widget=7").Fails(t, "vendor.test/widget=0")
	create("vendor.test/widget=all").OK(t)
	expectWidget(t, harness.Attach(t, name), "control-plane", func(*corev1.Pod) {})
}
