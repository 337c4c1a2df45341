package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/test/harness"
)

func testSnapshotFile(t *testing.T, c *harness.Cluster) {
	lab := harness.NewLab(t)
	machine := lab.Machine(t, "rowan", lab.Subnet(t, "198.18.77", 1500), 10)
	harness.Run(lab.Enroll(c, "rowan")).OK(t)
	c.RunPod(t, harness.Pod("default", "far", "rowan", harness.Idle))
	machine.PowerOff(t)
	writes := acknowledged(t, c)
	c.Raftup("stop").OK(t)

	const uid = 54322
	folder, err := os.MkdirTemp(harness.Scratch(), "user-")
	harness.Must(t, err)
	harness.Must(t, os.Chown(folder, uid, uid))
	sudo := func(args ...string) harness.Result {
		cmd := c.Command(args...)
		cmd.Env = append(cmd.Environ(), fmt.Sprint("SUDO_UID=", uid), fmt.Sprint("SUDO_GID=", uid))
		return harness.Run(cmd)
	}
	file := filepath.Join(folder, "backup.tar.zst")
	sudo("snapshot", "save", "--file", filepath.Join(harness.Scratch(), "roots")).Fails(t, "permission denied")
	saved := sudo("snapshot", "save", "--file", file)
	saved.OK(t)
	harness.Must(t, harness.Contains(saved.Stderr, "a clone does without them: rowan"))
	var stat syscall.Stat_t
	if err := syscall.Stat(file, &stat); err != nil || stat.Uid != uid || stat.Mode&0o777 != 0o600 {
		t.Fatalf("the file has owner %d and mode %o (%v)", stat.Uid, stat.Mode, err)
	}
	sudo("snapshot", "save", "--file", file).Fails(t, "exists already")
	sudo("create", "--name", "unread", "--from", c.Folder.Kubeconfig()).Fails(t, "with your rights")
	c.Raftup("delete").OK(t)

	// No other test may see this state folder, so it is only in each command's environment.
	elsewhere, name := home.Home(filepath.Join(harness.Scratch(), "elsewhere")), harness.NewName(t)
	there := func(args ...string) harness.Result {
		cmd := harness.Command(args...)
		cmd.Env = append(cmd.Environ(), home.Variable+"="+string(elsewhere), "RAFTUP_NAME="+name)
		return harness.Run(cmd)
	}
	t.Cleanup(func() { there("delete").OK(t) })
	content, err := os.ReadFile(file)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(file+".cut", content[:len(content)-100], 0o600))
	there("create", "--from", file+".cut").Fails(t, "cut off", "another copy")
	if left, _ := filepath.Glob(string(elsewhere) + "/*/*"); len(left) > 0 {
		t.Errorf("the refused file has left %q", left)
	}

	// The ports of clusters in another state folder are unknown there.
	config := filepath.Join(folder, "cluster.yaml")
	harness.Must(t, os.WriteFile(config, []byte("apiVersion: raftup.dev/v1\nkind: Cluster\napi: {port: "+harness.FreePort(t)+"}\n"), 0o600))
	there("create", "--from", file, "--config", config, "--port", harness.FreePort(t)+":30080").OK(t)
	there("kubectl", "exec", "ledger-0", "--", "sh", "-c", fmt.Sprintf("grep -qx %d /plain/log && grep -qx %[1]d /sized/log && grep -qx %s /sized/name", writes, c.Name)).OK(t)
	const want = "node/control-plane\nnode/worker-1\nhost.raftup.dev/control-plane\nhost.raftup.dev/worker-1\npod/later\npod/ledger-0"
	if got := there("kubectl", "get", "nodes,hosts,pods", "-o", "name").OK(t); got != want {
		t.Errorf("the clone has:\n%s\nwant:\n%s", got, want)
	}
	cluster, err := elsewhere.Cluster(name).Load()
	harness.Must(t, err)
	if _, err := os.Stat(elsewhere.Cluster(name).TunnelKey()); err == nil || len(cluster.Machines) > 0 {
		t.Errorf("the clone could reach its origin's machines: %+v", cluster.Machines)
	}
	if left, _ := os.ReadDir(elsewhere.SnapshotsDir()); len(left) > 0 {
		t.Errorf("the unpacked file has stayed: %v", left)
	}
}
