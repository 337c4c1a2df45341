package e2e

import (
	"fmt"
	"strings"
	"testing"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/test/harness"
)

func TestPodsCannotKeepTheAPIServerFromTheWebhook(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--disable", "metrics-server")
	v := awaitConversion(t, c)
	c.Raftup("load-image", buildImage(t, "flood")).OK(t)
	for i := range 3 {
		pod := harness.Pod(v.namespace, fmt.Sprint("flood-", i), "control-plane", "/flood raftup-operator.raftup-system:8443")
		pod.Spec.Containers[0].Image = imageOf("flood")
		c.RunPod(t, pod)
		harness.Eventually(t, "the flood", func() error { return harness.Contains(c.Logs(t, pod), fmt.Sprint("sent ", 60<<20)) })
	}

	// The API server sends one object at a time. With its managed fields, this one is over 1 MiB, as the pods' reviews are.
	manifest := fmt.Sprintf("apiVersion: %s/v1alpha1\nkind: HostVolume\nspec: {nodeID: nowhere}\nmetadata:\n  name: padded\n  labels:\n", v1.GroupVersion.Group)
	prefix := strings.Repeat("padding.", 30)
	for i := range 2300 {
		manifest += fmt.Sprintf("    %stest/%d: x\n", prefix, i)
	}
	create := c.Command("kubectl", "create", "--namespace", v.namespace, "-f", "-")
	create.Stdin = strings.NewReader(manifest)
	harness.Run(create).OK(t)
	harness.Must(t, harness.Contains(c.Kubectl("get", hostVolumesAlpha, "--namespace", v.namespace, "-o", "name").OK(t), "/padded"))
}
