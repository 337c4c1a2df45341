package e2e

import (
	"fmt"
	"strings"
	"testing"

	"raftup.dev/raftup/test/harness"
)

const (
	operatorNamespace = "raftup-system"
	hostVolumeCRD     = "hostvolumes.raftup.dev"
	hostVolumesV1     = "hostvolumes.v1.raftup.dev"
	hostVolumesAlpha  = "hostvolumes.v1alpha1.raftup.dev"
)

// inertVolumes writes HostVolumes for a node that does not exist, so that no storage is made.
type inertVolumes struct {
	*harness.Cluster
	namespace string
}

// write runs kubectl on a manifest with the given fields in its spec.
func (v inertVolumes) write(version, name, fields string, args ...string) harness.Result {
	node := map[string]string{"v1": "nodeName", "v1alpha1": "nodeID"}[version]
	cmd := v.Command(append(append([]string{"kubectl"}, args...), "--namespace", v.namespace, "-f", "-")...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("apiVersion: raftup.dev/%s\nkind: HostVolume\nmetadata: {name: %s}\nspec: {%s: nowhere, %s}\n", version, name, node, fields))
	return harness.Run(cmd)
}

func (v inertVolumes) read(resource, name, path string) harness.Result {
	return v.Kubectl("get", resource, name, "--namespace", v.namespace, "-o", "jsonpath="+path)
}

func (v inertVolumes) expect(t *testing.T, resource, name, path, want string) {
	t.Helper()
	if got := v.read(resource, name, path).OK(t); got != want {
		t.Errorf("%s of %s %s is %q, want %q", path, resource, name, got, want)
	}
}

// awaitConversion waits until a write in the old version, which needs the webhook, goes through.
func awaitConversion(t *testing.T, c *harness.Cluster) inertVolumes {
	t.Helper()
	volumes := inertVolumes{c, c.Namespace(t)}
	harness.Eventually(t, "conversion", func() error {
		return volumes.write("v1alpha1", "probe", "capacityMin: 1GiB", "apply").Err()
	})
	return volumes
}

func (v inertVolumes) expectBothDirections(t *testing.T) {
	t.Helper()
	v.write("v1alpha1", "old", `pluginID: ext4, capacityMin: 10 GiB, capacityMax: 20G,
  capabilities: [{accessMode: single-node-single-writer, attachmentMode: block-device}, {accessMode: single-node-writer}]`, "create").OK(t)
	v.expect(t, hostVolumesV1, "old", "{.spec['plugin','capacity','accessModes','volumeMode','reclaimPolicy']}",
		`ext4 {"max":"20G","min":"10Gi"} ["single-node-single-writer"] Block Delete`)
	v.expect(t, hostVolumesAlpha, "old", "{.spec.capacityMin} {.spec.capabilities[*].attachmentMode}", "10 GiB block-device file-system")

	v.write("v1", "new", "capacity: {min: 1Gi}, reclaimPolicy: Retain, nodeSelector: {matchLabels: {disk: fast}}", "create").OK(t)
	v.expect(t, hostVolumesAlpha, "new", "{.spec['nodeID','capacityMin','capabilities']}",
		`nowhere 1GiB [{"accessMode":"single-node-writer","attachmentMode":"file-system"}]`)
}

func TestOperatorConverts(t *testing.T) {
	t.Parallel()
	v := awaitConversion(t, harness.Shared(t))
	route := v.Kubectl("get", "crd", hostVolumeCRD, "-o", "jsonpath={.spec.conversion.webhook.clientConfig.service['namespace','name','port']}").OK(t)
	if route != "raftup-system raftup-operator 8443" {
		t.Errorf("conversion goes to %s", route)
	}
	v.expectBothDirections(t)

	const kept = "{.spec.capacity.min} {.spec.reclaimPolicy} {.spec.nodeSelector.matchLabels.disk}"
	v.Kubectl("patch", hostVolumesAlpha, "new", "--namespace", v.namespace, "--type=merge", "-p", `{"spec":{"capacityMin":"2GiB"}}`).OK(t)
	v.expect(t, hostVolumesV1, "new", kept, "2Gi Retain fast")
	// The operator's write to the status may come between kubectl's read and its write.
	harness.Eventually(t, "a replace", func() error { return v.write("v1alpha1", "new", "capacityMin: 3GiB", "replace").Err() })
	v.expect(t, hostVolumesV1, "new", kept, "3Gi Retain fast")

	v.write("v1", "both", "reclaimPolicy: Retain, nodeSelector: {matchLabels: {disk: fast}}", "apply", "--server-side", "--field-manager=new").OK(t)
	v.write("v1alpha1", "both", "capacityMin: 4GiB", "apply", "--server-side", "--field-manager=old").OK(t)
	v.expect(t, hostVolumesV1, "both", kept, "4Gi Retain fast")
	v.write("v1", "both", "reclaimPolicy: Retain", "apply", "--server-side", "--field-manager=new").OK(t)
	v.expect(t, hostVolumesV1, "both", kept, "4Gi Retain")
}

func TestBothHostVolumeVersionsAreValidated(t *testing.T) {
	t.Parallel()
	v := awaitConversion(t, harness.Shared(t))
	const modes = "single-node-reader-only, single-node-writer, single-node-multi-writer and single-node-single-writer"
	for _, test := range []struct{ version, name, fields, message string }{
		{"v1", "bad", "accessModes: [multi-node-multi-writer]", modes},
		{"v1alpha1", "bad", "capabilities: [{accessMode: multi-node-reader-only}]", modes},
		{"v1", "bad", "capacity: {min: 1Gi, max: 1G}", "max must not be below min"},
		{"v1alpha1", "bad", "capacityMin: 1KiB, capacityMax: 1KB", "capacityMax must not be below capacityMin"},
		{"v1", "bad", `capacity: {min: "1e-999999999", max: 1G}`, "must be a size"},
		{"v1alpha1", "bad", "capacityMin: lots", "must be a size"},
		{"v1alpha1", "bad", "pluginID: ../sh", "spec.pluginID"},
		{"v1", "probe", "plugin: ext4", "plugin cannot be changed"},
		{"v1alpha1", "probe", "hostPath: /etc", "hostPath cannot be changed"},
		{"v1alpha1", "probe", "capabilities: [{attachmentMode: block-device}]", "attachmentMode cannot be changed"},
	} {
		v.write(test.version, test.name, test.fields, "apply").Fails(t, test.message)
	}
	v.Kubectl("annotate", hostVolumesAlpha, "probe", "--namespace", v.namespace, "--overwrite", "v1.conversion.raftup.dev/reclaimPolicy=Shred").
		Fails(t, "v1.conversion.raftup.dev/reclaimPolicy", "not valid")
}

func TestOperatorHasLeastPrivilege(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	awaitConversion(t, c)
	for question, want := range map[string]string{
		"update secret/raftup-operator-certificates": "yes",
		"get secret/other":                           "no",
		"create secrets":                             "no",
		"update crd/hosts.raftup.dev":                "no",
		"create crd":                                 "no",
		"create pods":                                "no",
	} {
		args := append([]string{"auth", "can-i", "--namespace", operatorNamespace, "--as", "system:serviceaccount:raftup-system:raftup-operator"}, strings.Fields(question)...)
		if result := c.Kubectl(args...); strings.TrimSpace(result.Stdout) != want {
			t.Errorf("want %s, but %s", want, result)
		}
	}
}

func TestOperatorNamesBadSettings(t *testing.T) {
	t.Parallel()
	run := func(variables ...string) harness.Result {
		cmd := harness.Command("operator", "run")
		cmd.Env = variables
		return harness.Run(cmd)
	}
	run("OPERATOR_SERVICE_NAME=a").Fails(t, "OPERATOR_NAMESPACE is not set", "--operator-namespace")
	run("OPERATOR_NAMESPACE=a").Fails(t, "OPERATOR_SERVICE_NAME is not set", "--operator-service-name")
	run("OPERATOR_NAMESPACE=a", "OPERATOR_SERVICE_NAME=a.b").Fails(t, "OPERATOR_SERVICE_NAME", `"a.b"`)
	run("OPERATOR_NAMESPACE=a", "OPERATOR_SERVICE_NAME=a", "DISABLE_CRD_MAINTENANCE=maybe").Fails(t, "DISABLE_CRD_MAINTENANCE", `"maybe"`)
}
