package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

const (
	recordingsDir = "testdata/" + earlierVersion
	shapesFile    = "shapes.txt"
	snapshotFile  = "snapshot.tar.zst"
	// homeFile holds the parts of a state folder that are not JSON: a stored snapshot, a history and the image cache.
	homeFile = "home.tar.zst"
)

func recorded(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(recordingsDir, name))
	harness.Must(t, err)
	return content
}

// TestRecord is run by `make compat-recordings` alone.
func TestRecord(t *testing.T) {
	o := observe(t, earlier(t))
	harness.Must(t, os.RemoveAll(recordingsDir))
	harness.Must(t, os.MkdirAll(recordingsDir, 0o755))
	o.files[shapesFile] = strings.Join(sets.List(o.shapes(t)), "\n") + "\n"
	// What lies above the cluster's own cgroups is the recording machine's.
	o.files["cgroup.json"] = regexp.MustCompile(`("/sys/fs/cgroup/[^/"]+)[^"]*(/raftup[^/"]*")`).ReplaceAllString(o.files["cgroup.json"], "$1$2")
	for name, content := range o.files {
		harness.Must(t, os.WriteFile(filepath.Join(recordingsDir, name), []byte(strings.ReplaceAll(content, harness.Scratch(), "/scratch")), 0o644))
	}

	o.run("stop").OK(t)
	// Without keys and upstream's data, the snapshot is small and opens nothing.
	harness.Must(t, os.RemoveAll(o.Folder.AuthorityDir()))
	for _, node := range o.Spec(t).Nodes {
		for _, dir := range []string{"/etc", "/var/log", nodefs.KubeletDir, nodefs.CredentialsDir, nodefs.StateDir + "/containerd", nodefs.StateDir + "/etcd"} {
			harness.Must(t, os.RemoveAll(o.Folder.Node(node.Name).Path(dir)))
		}
	}
	o.run("snapshot", "save", "saved", "--file", filepath.Join(recordingsDir, snapshotFile)).OK(t)
	harness.Must(t, os.Chmod(filepath.Join(recordingsDir, snapshotFile), 0o644))
	harness.Run(exec.Command("tar", "--create", "--file", filepath.Join(recordingsDir, homeFile), "--use-compress-program", "zstd -19", "--sparse", "--numeric-owner",
		"--sort=name", "--directory", string(harness.Home()), "snapshots/saved", "readable/"+seededName, "cache")).OK(t)
}
