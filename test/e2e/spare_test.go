package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// These tests are not parallel, since any other's create would take their spares.

func addSpare(t *testing.T, args ...string) home.Cluster {
	t.Helper()
	t.Cleanup(func() { harness.Raftup("spare", "remove", "--all").OK(t) })
	harness.Raftup(append([]string{"spare", "add"}, args...)...).OK(t)
	return awaitSpare(t)
}

// awaitSpare returns the only one, once it is ready.
func awaitSpare(t *testing.T) home.Cluster {
	t.Helper()
	var spares []cluster.Spare
	harness.Eventually(t, "a spare", func() error {
		spares = harness.DecodeJSON[[]cluster.Spare](t, harness.Raftup("spare", "list", "-o", "json"))
		if len(spares) != 1 || spares[0].State != cluster.SpareReady || spares[0].MemoryBytes < 100<<20 {
			return fmt.Errorf("there are %+v", spares)
		}
		return nil
	})
	return home.Slot{Home: harness.Home(), ID: spares[0].ID}.Spare()
}

func createCommand(name string, args ...string) *exec.Cmd {
	return harness.Command(append([]string{"create", "--name", name, "-o", "json"}, args...)...)
}

// createWanting makes a cluster, and fails unless that came from a spare, or did not.
func createWanting(t *testing.T, fromSpare bool, args ...string) *harness.Cluster {
	t.Helper()
	name := harness.NewName(t)
	result := harness.Run(createCommand(name, args...))
	if created := harness.DecodeJSON[cluster.Created](t, result); created.FromSpare != fromSpare {
		t.Fatalf("from a spare: %t; %s", created.FromSpare, result.Stderr)
	}
	return harness.Attach(t, name)
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	// With nothing behind it, the port may reset the connection at once.
	return !errors.Is(err, syscall.ECONNREFUSED)
}

func TestSpares(t *testing.T) {
	args := []string{"--disable", "metrics-server,operator"}
	harness.Raftup("spare", "add", "--mount", t.TempDir()+":/var/local-path-provisioner").Fails(t, "could write to")
	spare := addSpare(t, append(args, "--port", "18472:30080")...)
	if list := harness.Raftup("list").OK(t); strings.Contains(list, "spare") || listens("127.0.0.1:18472") {
		t.Errorf("a spare shows: %s", list)
	}

	t.Run("two creates at once", func(t *testing.T) {
		var creating sync.WaitGroup
		names, results := []string{harness.NewName(t), harness.NewName(t)}, make([]harness.Result, 2)
		for i, name := range names {
			creating.Go(func() {
				results[i] = harness.Run(createCommand(name, append(args, "--monitor", "--port", fmt.Sprintf("1847%d:30080", 3+i))...))
			})
		}
		creating.Wait()
		first := slices.IndexFunc(results, func(result harness.Result) bool { return strings.Contains(result.Stdout, `"fromSpare": true`) })
		if first < 0 {
			t.Fatalf("neither took the spare: %s", results)
		}
		if other := harness.DecodeJSON[cluster.Created](t, results[1-first]); other.FromSpare {
			t.Fatal("both took it")
		}
		harness.Raftup("delete", "--name", names[1-first]).OK(t)
		c := harness.Attach(t, names[first])
		if context := c.Kubectl("config", "current-context").OK(t); context != "raftup-"+c.Name || !listens(fmt.Sprint("127.0.0.1:1847", 3+first)) {
			t.Errorf("its context is %s, and its ports are %s", context, c.Raftup("port", "list"))
		}
		pod := c.RunPod(t, harness.Pod("default", "first", "", harness.Idle))
		harness.Eventually(t, "its history", func() error { return c.Raftup("why", "pod", pod.Name, "--name", c.Name).Err() })
		awaitNoGuard(t, c)
		if left := c.Kubectl("get", "all,configmaps,leases,hosts,nodes", "--all-namespaces", "-o", "yaml").OK(t); strings.Contains(left, "spare") {
			t.Errorf("it knows that it was a spare: %s", left)
		}
		// Init finds the keeper's files in the renamed folder.
		harness.Kill(t, c.Folder.Keeper())
		c.Raftup("node", "add").OK(t)
	})

	t.Run("raftuptest", func(t *testing.T) {
		awaitSpare(t)
		suite := exec.Command(filepath.Join(harness.Root(), "bin", "usersuite.test"), "-test.v", "-test.run", "^TestThatTakesASpare$")
		suite.Env = append(suite.Environ(), "RAFTUP="+harness.Executable(), "SUITE_CLUSTER="+harness.NewName(t))
		harness.Must(t, harness.Contains(harness.Run(suite).OK(t), "--- PASS: TestThatTakesASpare"))
	})

	t.Run("a damaged one", func(t *testing.T) {
		awaitSpare(t)
		program, err := spare.Node("control-plane").Program(nodefs.Etcd).Open()
		harness.Must(t, err)
		defer program.Close()
		harness.Must(t, program.Signal(syscall.SIGKILL))
		createWanting(t, false, args...)
	})

	t.Run("remove", func(t *testing.T) {
		// Its replacement is starting.
		var group cgroup.Group
		harness.Eventually(t, "the replacement", func() (err error) { group, err = cgroup.Load(spare.CgroupFile()); return err })
		harness.Raftup("spare", "remove").Fails(t, "--all")
		harness.Raftup("spare", "remove", "../clusters").Fails(t, "no spare")
		harness.Raftup("spare", "remove", "--all").OK(t)
		for _, path := range append(group.Dirs, harness.Home().SparesDir()) {
			if _, err := os.Stat(path); err == nil {
				t.Errorf("%s is left", path)
			}
		}
	})
}

func TestLongSparesOfSnapshotsAndForKind(t *testing.T) {
	t.Run("a snapshot", func(t *testing.T) {
		origin := harness.Create(t)
		origin.Kubectl("create", "configmap", "first").OK(t)
		origin.Raftup("snapshot", "save", "for-spares").OK(t)
		t.Cleanup(func() { harness.Raftup("snapshot", "delete", "for-spares").OK(t) })
		harness.Raftup("spare", "add", "--from", "for-spares", "--mount", t.TempDir()+":/data").Fails(t, "could write to")
		harness.Raftup("spare", "add", "--from", "for-spares", "--host-port", "5432").Fails(t, "could write to port 5432")
		addSpare(t, "--from", "for-spares")
		one := createWanting(t, true, "--from", "for-spares")
		one.Kubectl("delete", "configmap", "first").OK(t)
		awaitSpare(t)
		other := createWanting(t, true, "--from", "for-spares")
		other.Kubectl("get", "configmap", "first").OK(t)
		if slices.Equal(one.REST.CAData, other.REST.CAData) {
			t.Error("two clusters share their authority")
		}
		other.Raftup("stop").OK(t)
		other.Raftup("start").OK(t)

		t.Log("the snapshot is saved anew")
		awaitSpare(t)
		origin.Kubectl("create", "configmap", "second").OK(t)
		harness.Raftup("snapshot", "delete", "for-spares").OK(t)
		origin.Raftup("snapshot", "save", "for-spares").OK(t)
		createWanting(t, false, "--from", "for-spares").Raftup("delete").OK(t)
		awaitSpare(t)
		createWanting(t, true, "--from", "for-spares").Kubectl("get", "configmap", "second").OK(t)
	})

	t.Run("kind", func(t *testing.T) {
		name, file := harness.NewName(t), filepath.Join(t.TempDir(), "kind.yaml")
		harness.Must(t, os.WriteFile(file, []byte("{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{role: control-plane}, {role: worker}]}"), 0o644))
		waiting, err := addSpare(t, "--kind-names", "--name", name, "--config", file).Load()
		harness.Must(t, err)
		createWanting(t, false, "--kind-names", "--config", file).Raftup("delete").OK(t)
		harness.Raftup("kind", "create", "cluster", "--name", name, "--config", file).OK(t)
		c := harness.Attach(t, name)
		if c.Spec(t).ID != waiting.ID {
			t.Error("it was not made from the spare")
		}
		c.Kubectl("get", "node", name+"-worker").OK(t)
		// Its replacement has the same name, and must leave it alone.
		harness.Raftup("spare", "remove", "--all").OK(t)
		c.Kubectl("get", "node", name+"-worker").OK(t)
	})

	t.Run("a mount that is replaced", func(t *testing.T) {
		build := filepath.Join(t.TempDir(), "build")
		harness.Must(t, os.Mkdir(build, 0o755))
		addSpare(t, "--mount", build+":/src")
		harness.Must(t, errors.Join(os.Remove(build), os.Mkdir(build, 0o755), os.WriteFile(filepath.Join(build, "new"), nil, 0o644)))
		createWanting(t, false, "--mount", build+":/src").Raftup("delete").OK(t)
		awaitSpare(t)
		createWanting(t, true, "--mount", build+":/src").Shell("control-plane", "ls /src/new").OK(t)
	})

	t.Run("a registry's port", func(t *testing.T) {
		addSpare(t, "--registry", "18471")
		c := createWanting(t, true, "--registry", "18471")
		// The replacement starts while that port is in use.
		awaitSpare(t)
		if !listens("127.0.0.1:18471") {
			t.Error(c.Raftup("status"))
		}
	})

	t.Run("another release", func(t *testing.T) {
		next := harness.NextRelease(t)
		t.Cleanup(func() { harness.Raftup("spare", "remove", "--all").OK(t) })
		harness.Run(harness.With(next, harness.Command("spare", "add"))).OK(t)
		createWanting(t, false).Raftup("delete").OK(t)
		awaitSpare(t)
		createWanting(t, true)
	})
}
