package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

func TestNewClusterRunsTheCurrentRelease(t *testing.T) {
	t.Parallel()
	c, version := harness.Shared(t), harness.DecodeJSON[release.Versions](t, harness.Raftup("version", "-o", "json")).Raftup
	if got := stateOf(t, c).Release; got != version {
		t.Errorf("status has the release %q, want %s", got, version)
	}
	if table := c.Raftup("status").OK(t); !regexp.MustCompile(`(?m)^Release: +` + regexp.QuoteMeta(version) + `$`).MatchString(table) {
		t.Errorf("want %s alone in the row Release:\n%s", version, table)
	}
}

// earlierObjects are what an earlier release might have installed.
const earlierObjects = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "raftup:signer"}, rules: []}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: coredns, namespace: kube-system, labels: {k8s-app: kube-dns, earlier: "yes"}}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: DRIVER}, spec: {attachRequired: false, podInfoOnMount: false, storageCapacity: true}}
`

func TestLongAddonsFollowTheRelease(t *testing.T) {
	t.Parallel()
	origin, file := harness.Create(t), filepath.Join(t.TempDir(), "earlier.tar.zst")
	driver := origin.Kubectl("get", "csidrivers", "-o", "jsonpath={.items[0].metadata.name}").OK(t)
	apply := origin.Command("kubectl", "apply", "--server-side", "--field-manager=raftup", "-f", "-")
	apply.Stdin = strings.NewReader(strings.Replace(earlierObjects, "DRIVER", driver, 1))
	harness.Run(apply).OK(t)
	origin.Kubectl("delete", "validatingadmissionpolicybinding", "raftup-agent-node").OK(t)
	// These are the user's own.
	for _, edit := range []string{
		`-n kube-system patch configmap coredns -p {"data":{"Corefile":".:53\u0020{\nhealth\nready\nkubernetes\u0020cluster.local\n}\n"}}`,
		`-n kube-system patch deployment coredns -p {"spec":{"template":{"spec":{"containers":[{"name":"coredns","livenessProbe":{"httpGet":null,"tcpSocket":{"port":53}}}]}}}}`,
		`-n kube-system delete deployment/metrics-server apiservice/v1beta1.metrics.k8s.io`,
		`-n raftup-system scale deployment raftup-operator --replicas=0`,
		`-n raftup-system set resources deployment raftup-operator --requests=memory=70Mi`,
		`annotate storageclass standard storageclass.kubernetes.io/is-default-class-`,
	} {
		origin.Kubectl(strings.Fields(edit)...).OK(t)
	}
	origin.Kubectl("-n", "kube-system", "patch", "configmap", spec.AddonsMark, "-p", `{"data": {"`+spec.AddonsMark+`": "earlier"}}`).OK(t)
	origin.Raftup("stop").OK(t)

	own, earlier := origin.Spec(t).Release, strings.Repeat("e1", 12)
	rewrite(t, origin.Folder.SpecFile(), own, earlier)
	// While the earlier release is still stored, a clone must not take it. This one could not run.
	harness.Must(t, os.Mkdir(harness.Home().ReleaseDir(earlier), 0o755))
	origin.Raftup("snapshot", "save", "--file", file).OK(t)
	expectUpdated := func(t *testing.T, c *harness.Cluster) {
		if got := c.Spec(t).Release; got != own {
			t.Errorf("it runs the release %s", got)
		}
		for read, want := range map[string]string{
			"clusterrole/raftup:signer {.rules[0].resources[0]}":                                          "hosts",
			"csidriver/" + driver + " {.spec.podInfoOnMount}":                                             "true",
			"validatingadmissionpolicybinding/raftup-agent-node {.spec.policyName}":                       "raftup-agent-node",
			"-n kube-system serviceaccount/coredns {.metadata.labels}":                                    `{"k8s-app":"kube-dns"}`,
			"-n kube-system configmap/coredns {.data.Corefile}":                                           ".:53 {\nhealth\nready\nkubernetes cluster.local\n}",
			"-n kube-system deployments {.items[*].metadata.name},{.items[*].spec..tcpSocket.port}":       "coredns,53",
			"-n raftup-system deployment/raftup-operator {.spec.replicas},{.spec..requests.memory}":       "0,70Mi",
			`storageclass/standard {.metadata.annotations.storageclass\.kubernetes\.io/is-default-class}`: "",
		} {
			objects, template, _ := strings.Cut(read, " {")
			if got := c.Kubectl(append([]string{"get", "-o", "jsonpath={" + template}, strings.Fields(objects)...)...).OK(t); got != want {
				t.Errorf("%s is %q, want %q", read, got, want)
			}
		}
	}
	t.Run("in a clone", func(t *testing.T) { expectUpdated(t, harness.Create(t, "--from", file)) })
	t.Run("when the executable is gone", func(t *testing.T) {
		harness.Must(t, os.Remove(harness.Home().ReleaseDir(earlier)))
		origin.Raftup("start").OK(t)
		expectUpdated(t, harness.Attach(t, origin.Name))
	})
}

// expectNoKeyOf checks a clone against the state folder that its snapshot was saved from.
func expectNoKeyOf(t *testing.T, archive string, clone *harness.Cluster) {
	secrets := needles{}
	secrets.addKeyFiles(t, unpackFixture(t, archive, home.Home(t.TempDir())))
	secrets.expectNoneIn(t, clone.Folder.Dir)
}

func TestSnapshotIsRefusedAcrossTwoMinorVersionsAsRoot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	repack := exec.Command("sh", "-ec", `tar --zstd -xvf "$0" >members; sed -i 's/"kubernetesVersion": "[^"]*"/"kubernetesVersion": "v1.20.0"/' snapshot.json
		sha256sum snapshot.json index.cbor >SHA256SUMS; tar --zstd -cf old.tar.zst -T members`)
	fixture, err := filepath.Abs(snapshotOf(stateFixtures(t)[0]))
	harness.Must(t, err)
	repack.Dir, repack.Args = dir, append(repack.Args, fixture)
	harness.Run(repack).OK(t)
	harness.Raftup("create", "--name", harness.NewName(t), "--from", filepath.Join(dir, "old.tar.zst")).Fails(t, "one minor version at a time", "Kubernetes v1.21")
}
