package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/test/harness"
)

func TestLiveDataOpensWhole(t *testing.T) {
	origin, file := seed(t, earlier(t)), filepath.Join(t.TempDir(), "saved.tar.zst")
	origin.run("snapshot", "save", "saved", "--file", file).OK(t)
	t.Cleanup(func() { harness.Raftup("snapshot", "delete", "saved").OK(t) })
	origin.Raftup("snapshot", "save", "with-keys").Fails(t, "the cluster's keys", "stop it first")
	t.Cleanup(func() { harness.Raftup("snapshot", "delete", "today").OK(t) })
	origin.run("stop").OK(t)
	origin.Raftup("snapshot", "save", "today").OK(t)
	for name, want := range map[string]int{"saved": 1, "today": 2} {
		manifest := harness.Run(exec.Command("cat", filepath.Join(harness.Home().SnapshotsDir(), name, "snapshot.json")))
		if got := harness.DecodeJSON[struct{ FormatVersion int }](t, manifest).FormatVersion; got != want {
			t.Errorf("the snapshot %s has format %d, want %d", name, got, want)
		}
	}
	origin.run("start").OK(t)
	current := harness.DecodeJSON[release.Versions](t, harness.Raftup("version", "-o", "json")).Raftup

	for _, from := range []struct{ what, source string }{{"its stored snapshot", "saved"}, {"its snapshot file", file}, {"today's snapshot of it", "today"}} {
		t.Run("a clone of "+from.what, func(t *testing.T) {
			clone := harness.Create(t, "--from", from.source)
			expectRelease(t, clone, current, true)
			expectWhole(t, clone, "in-clone")
			expectRefused(t, origin.Cluster, clone)
			expectRefused(t, clone, origin.Cluster)
		})
	}

	origin.run("stop").OK(t)
	t.Run("the stopped cluster, with its own daemons", func(t *testing.T) {
		expectRelease(t, origin.Cluster, earlierVersion, false)
		harness.Must(t, knowsFailure(origin.Raftup("why", "pod", "default/failed")))
		origin.Raftup("start").OK(t)
		expectRelease(t, origin.Cluster, earlierVersion, false)
		expectDaemons(t, origin.Cluster, earlierVersion)
		expectWhole(t, origin.Cluster, "restarted")
		// Today's executable cannot call that keeper, so these work only if they are handed over.
		origin.Raftup("port", "add", harness.FreePort(t)+":30081").OK(t)
		origin.Raftup("node", "remove", origin.Raftup("node", "add").OK(t)).OK(t)
	})

	t.Run("the stopped cluster, with today's daemons", func(t *testing.T) {
		stored := harness.Home().ReleaseDir(origin.Spec(t).Release)
		harness.Must(t, os.Rename(stored, stored+"-away"))
		origin.Raftup("port", "add", harness.FreePort(t)+":30082").Fails(t, "runs another raftup", "raftup stop")
		origin.Raftup("stop").OK(t)
		origin.Raftup("start").OK(t)
		expectRelease(t, origin.Cluster, current, true)
		expectDaemons(t, origin.Cluster, current)
		expectWhole(t, origin.Cluster, "taken-over")
		harness.Must(t, knowsFailure(origin.Raftup("why", "pod", "default/failed")))
	})
}

func expectRelease(t *testing.T, c *harness.Cluster, version string, current bool) {
	t.Helper()
	line := `Release: +` + regexp.QuoteMeta(version)
	if !current {
		line = `Cluster "\w+" runs the daemons of raftup ` + regexp.QuoteMeta(version) + " until it is upgraded.*"
	}
	if table := c.Raftup("status").OK(t); !regexp.MustCompile("(?m)^" + line + "$").MatchString(table) {
		t.Errorf("want the line %s in:\n%s", line, table)
	}
	if got := harness.DecodeJSON[struct{ Name string }](t, c.Raftup("status", "-o", "json")).Name; got != c.Name {
		t.Errorf("the status is that of %q", got)
	}
}

func expectDaemons(t *testing.T, c *harness.Cluster, version string) {
	t.Helper()
	if got := harness.DecodeJSON[release.Versions](t, c.Shell(seededNode, "raftup version -o json")).Raftup; got != version {
		t.Errorf("the node runs %s, want %s", got, version)
	}
}

// expectWhole reads all that seed has put in from a new pod, and has the operator and the monitor do new work. That gets the given name.
func expectWhole(t *testing.T, c *harness.Cluster, name string) {
	t.Helper()
	reader := c.RunPod(t, mountingPod(name))
	for _, volume := range mountingPod(name).Spec.Volumes {
		file := "/kept/" + volume.Name + "/marker"
		if got := c.Exec(reader, "cat "+file).OK(t); got != marker {
			t.Errorf("%s holds %q", file, got)
		}
		if got := c.Exec(reader, "stat -c '%a %u %g' "+file).OK(t); slices.Contains(seededVolumes, volume.Name) && got != markerStat {
			t.Errorf("%s has the mode and owners %s, want %s", file, got, markerStat)
		}
	}
	c.Kubectl("expose", "pod", "resident", "--name", "to-"+name, "--port=80", "--target-port=8080").OK(t)
	c.AwaitOutput(t, reader, "timeout 3 wget -qO- http://to-"+name, "Hello from resident")
	c.Raftup("volume", "create", name).OK(t)
	harness.Eventually(t, "the new pod in the history", func() error { return c.Raftup("why", "pod", "default/"+name).Err() })
}

// expectRefused tries one cluster's kubeconfig and token at another.
func expectRefused(t *testing.T, owner, door *harness.Cluster) {
	t.Helper()
	for name, credential := range map[string]rest.Config{
		"kubeconfig": {TLSClientConfig: rest.TLSClientConfig{CertData: owner.REST.CertData, KeyData: owner.REST.KeyData}},
		"token":      {BearerToken: owner.Kubectl("create", "token", "default").OK(t)},
	} {
		credential.Host, credential.CAData = door.REST.Host, door.REST.CAData
		client, err := kubernetes.NewForConfig(&credential)
		harness.Must(t, err)
		// Every user may read this, and no stranger.
		if err := client.RESTClient().Get().AbsPath("/api").Do(t.Context()).Error(); !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			t.Errorf("the %s of %s, at %s: error %v", name, owner.Name, door.Name, err)
		}
	}
}
