package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// helm runs the real Helm, which make builds from its Go module, in the repository's root.
func helm(args ...string) harness.Result {
	cmd := exec.Command(filepath.Join(harness.Root(), "bin", "helm"), args...)
	cmd.Dir = harness.Root()
	cmd.Env = append(cmd.Environ(), "HOME="+harness.Scratch())
	return harness.Run(cmd)
}

func TestChartIsSoundAndIsTheBuiltInOperator(t *testing.T) {
	t.Parallel()
	helm("lint", "--strict", "deploy/chart").OK(t)
	helm("lint", "--strict", "deploy/chart", "--set", "replicas=2,monitor.enabled=true,crdMaintenance=false").OK(t)
	helm("template", "deploy/chart", "--set", "replicas=many").Fails(t, "replicas")
	helm("template", "deploy/chart", "--set", "replica=2").Fails(t, "replica")

	builtIn, err := os.ReadFile(filepath.Join(harness.Root(), "internal", "daemon", "addon", "operator.yaml"))
	harness.Must(t, err)
	rendered := helm("template", "raftup-operator", "deploy/chart", "--namespace", operatorNamespace, "--values", "deploy/built-in-values.yaml")
	if rendered.OK(t); rendered.Stdout != string(builtIn) {
		t.Error("internal/daemon/addon/operator.yaml is out of date: run `make generate`")
	}
}

func TestLongHelmInstallsTheOperatorFromItsImage(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--disable", "operator")
	archive := filepath.Join(t.TempDir(), "operator.tar")
	harness.Raftup("operator", "image", archive).OK(t)
	c.Raftup("load-image", archive).OK(t)
	c.Kubectl("get", "crd", hostVolumeCRD).Fails(t, "not found")

	// A Service's name could neither begin with a digit nor hold a dot.
	const release, service = "2nd.try", "r-2nd-try-raftup"
	namespace := c.Namespace(t)
	c.Kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted").OK(t)
	install := func(args ...string) {
		helm(append([]string{"upgrade", "--install", release, "deploy/chart", "--namespace", namespace,
			"--kubeconfig", c.Folder.Kubeconfig(), "--wait", "--timeout", harness.Patience.String()}, args...)...).OK(t)
		awaitPodCount(t, c, namespace, operatorPods, 1)
	}
	install()
	v := awaitConversion(t, c)
	v.expectBothDirections(t)

	install("--set", "crdMaintenance=false")
	c.Kubectl("patch", "crd", hostVolumeCRD, "--type=merge", "-p", `{"spec":{"names":{"shortNames":["mine"]}}}`).OK(t)
	// A rotation shows that the operator has looked at the CRD since.
	rotateWebhookCA(t, c, namespace, service)
	if got := c.Kubectl("get", "crd", hostVolumeCRD, "-o", "jsonpath={.spec.names.shortNames}").OK(t); got != `["mine"]` {
		t.Errorf("the CRD's short names became %s", got)
	}
	v.expect(t, hostVolumesAlpha, "new", "{.spec.capacityMin}", "1GiB")
}
