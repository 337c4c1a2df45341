package e2e

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// stateFixtures lists the stored state folders.
func stateFixtures(t *testing.T) []string {
	archives, err := filepath.Glob(filepath.Join(fixturesDir, "*.tar.zst"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("%s holds no fixture: %v", fixturesDir, err)
	}
	return archives
}

func unpackFixture(t *testing.T, archive string, state home.Home) home.Cluster {
	unlock, err := state.Lock(t.Context())
	harness.Must(t, err)
	defer unlock()
	harness.Run(exec.Command("tar", "--extract", "--file", archive, "--zstd", "--xattrs", "--numeric-owner", "--directory", string(state))).OK(t)
	folder := state.Cluster(fixtureCluster)
	// The id names the cgroup, which another run on this machine may be using.
	rewrite(t, folder.SpecFile(), `"id": "\w+"`, `"id": "`+strings.ToLower(rand.Text()[:10])+`"`)
	return folder
}

// rewrite replaces a pattern in a file until undo is called.
func rewrite(t *testing.T, path, pattern, replacement string) (undo func()) {
	t.Helper()
	before, err := os.ReadFile(path)
	harness.Must(t, err)
	after := regexp.MustCompile(pattern).ReplaceAllLiteral(before, []byte(replacement))
	if bytes.Equal(before, after) {
		t.Fatalf("%s does not hold %s", path, pattern)
	}
	harness.Must(t, os.WriteFile(path, after, 0o600))
	return func() { harness.Must(t, os.WriteFile(path, before, 0o600)) }
}

func TestStateOfEarlierReleasesAsRoot(t *testing.T) {
	t.Parallel()
	if *addFixture {
		addStateFixture(t)
	}
	for _, archive := range stateFixtures(t) {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			unpackFixture(t, archive, harness.Home())
			t.Cleanup(func() { harness.Raftup("delete", "--name", fixtureCluster).OK(t) })
			stopped := harness.Attach(t, fixtureCluster)
			if status := stateOf(t, stopped); status.State != cluster.Stopped || time.Until(status.KubeconfigExpires) > 0 {
				t.Errorf("want a stopped cluster with expired credentials, but got %+v", status)
			}
			harness.Must(t, harness.Contains(stopped.Raftup("image", "list").OK(t), fixtureImage))
			// Before the start, at which the monitor drops what is a month old.
			harness.Must(t, checkFixtureHistory(stopped))
			stopped.Raftup("start").OK(t)

			c := harness.Attach(t, fixtureCluster)
			requireFixtureContent(t, c)
			storedFiles(t, c.Folder)
		})
		t.Run(filepath.Base(snapshotOf(archive)), func(t *testing.T) {
			clone := harness.Create(t, "--from", snapshotOf(archive))
			expectNoKeyOf(t, archive, clone)
			requireFixtureContent(t, clone)
		})
	}
}

func requireFixtureContent(t *testing.T, c *harness.Cluster) {
	reader := c.RunPod(t, fixturePod("reader"))
	for _, volume := range reader.Spec.Containers[0].VolumeMounts {
		if strings.HasPrefix(volume.MountPath, "/kept/") {
			harness.Must(t, harness.Contains(c.Exec(reader, "cat "+volume.MountPath+"/note").OK(t), fixtureNote))
		}
	}
	c.Kubectl("expose", "pod", "resident", "--port=80", "--target-port=8080").OK(t)
	c.AwaitOutput(t, reader, "timeout 3 wget -qO- http://resident", "Hello from resident")
	// The operator and the monitor work on, and do not only keep what they had.
	c.Raftup("volume", "create", "later").OK(t)
	harness.Eventually(t, "the new pod in the history", func() error { return c.Raftup("why", "pod", "default/reader").Err() })
}

// storedFiles lists the JSON files that raftup keeps of a cluster, and requires that each has a version.
func storedFiles(t *testing.T, folder home.Cluster) (paths []string) {
	upstreams := []string{"kubelet", "containerd", "run", "records"}
	harness.Must(t, filepath.WalkDir(folder.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(upstreams, entry.Name()) {
			return fs.SkipDir
		} else if err != nil || filepath.Ext(path) != ".json" {
			return err
		}
		var header struct{ FormatVersion int }
		if content, err := os.ReadFile(path); err != nil || json.Unmarshal(content, &header) != nil || header.FormatVersion < 1 {
			t.Errorf("%s has no formatVersion", path)
		}
		paths = append(paths, path)
		return nil
	}))
	return paths
}

func TestStateThatCannotRunIsRefusedUnchangedAsRoot(t *testing.T) {
	t.Parallel()
	archives := stateFixtures(t)
	dir, err := os.MkdirTemp(harness.Scratch(), "refused-")
	harness.Must(t, err)
	state := home.Home(dir)
	folder := unpackFixture(t, archives[len(archives)-1], state)
	rewrite(t, folder.SpecFile(), `"port": \d+`, `"port": `+harness.FreePort(t))
	_, err = tunnel.EnsureKey(folder.TunnelKey())
	harness.Must(t, err)
	raftup := func(command string) harness.Result {
		cmd := harness.Command(command, "--name", folder.Name)
		cmd.Env = append(cmd.Environ(), home.Variable+"="+dir)
		return harness.Run(cmd)
	}
	t.Cleanup(func() { raftup("delete").OK(t) })
	requireRefusal := func(texts ...string) {
		t.Helper()
		listing := func() string {
			return harness.Run(exec.Command("find", dir, "-type", "f", "-not", "-name", "*-shm", "-printf", "%p %s %T@\n")).OK(t)
		}
		before := listing()
		raftup("start").Fails(t, texts...)
		if after := listing(); after != before {
			t.Fatalf("the refused start has changed the files from\n%s\nto\n%s", before, after)
		}
	}

	// Only release 0.1.0 reads its record of the add-ons.
	for _, path := range slices.DeleteFunc(storedFiles(t, folder), func(path string) bool { return filepath.Base(path) == "addons.json" }) {
		undo := rewrite(t, path, `"formatVersion": \d+`, `"formatVersion": 99`)
		requireRefusal(path+" has format 99", "use a newer raftup")
		undo()
	}

	undo := rewrite(t, folder.SpecFile(), `"kubernetesVersion": "[^"]+"`, `"kubernetesVersion": "v1.999.0"`)
	requireRefusal("from Kubernetes v1.999.0", "use a newer raftup")
	undo()
	undo = rewrite(t, folder.SpecFile(), `"kubernetesVersion": "[^"]+"`, `"kubernetesVersion": "v1.20.0"`)
	requireRefusal("one minor version at a time", "Kubernetes v1.21")
	undo()

	database, err := sql.Open("sqlite", history.InCluster(folder.ReadableDir()))
	harness.Must(t, err)
	defer database.Close()
	_, err = database.Exec("PRAGMA user_version = 99")
	harness.Must(t, err)
	requireRefusal("history.db has format 99", "use a newer raftup")

	keys, now := identity.AuthorityDir(folder.AuthorityDir()), time.Now()
	redateAuthorities(t, keys, now.AddDate(-11, 0, 0), now.AddDate(-1, 0, 0))
	requireRefusal("authority expired on", "make a new cluster")
	redateAuthorities(t, keys, now.AddDate(1, 0, 0), now.AddDate(11, 0, 0))
	requireRefusal("set the clock")
}
