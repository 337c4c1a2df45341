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

	// Together these make a review as large as the pods' own.
	const count = 12
	padding := strings.Repeat("x", 200_000)
	for i := range count {
		manifest := fmt.Sprintf("apiVersion: %s/v1alpha1\nkind: HostVolume\nmetadata: {name: padded-%d, annotations: {padding: %s}}\nspec: {nodeID: nowhere}\n", v1.GroupVersion.Group, i, padding)
		create := c.Command("kubectl", "create", "--namespace", v.namespace, "-f", "-")
		create.Stdin = strings.NewReader(manifest)
		harness.Run(create).OK(t)
	}
	if listed := c.Kubectl("get", hostVolumesAlpha, "--namespace", v.namespace, "-o", "name").OK(t); strings.Count(listed, "padded-") != count {
		t.Errorf("listed:\n%s", listed)
	}
}
