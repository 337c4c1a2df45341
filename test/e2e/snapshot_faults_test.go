package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/test/harness"
)

func testFailedSaves(t *testing.T, c *harness.Cluster) {
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(t, err)
	worker := group.Child("worker-1")
	expectRunning := func() {
		t.Helper()
		harness.Eventually(t, "the thaw", func() error {
			if worker.Frozen() {
				return errors.New("worker-1 is frozen")
			}
			return c.Exec(ledgerPod(), "true").Err()
		})
		if listed := harness.Raftup("snapshot", "list", "-o", "json").OK(t); strings.Contains(listed, strconv.Quote(c.Name)) {
			t.Fatalf("a failed save is listed: %s", listed)
		}
	}

	// This disk has room for only a part of the snapshot, beside the reserve. No other test sees it.
	snapshots := harness.Home().SnapshotsDir()
	harness.Must(t, os.MkdirAll(snapshots, 0o700))
	const script = `mount -t tmpfs -o size=135m small "$1" && "$0" snapshot save --name "$2" full; code=$?; ls -A "$1"; exit $code`
	full := harness.Run(exec.Command("unshare", "--mount", "--propagation=slave", "sh", "-c", script, harness.Executable(), snapshots, c.Name))
	full.Fails(t, "no space left", "unharmed")
	if full.Stdout != "" {
		t.Errorf("the full disk still holds %s", full.Stdout)
	}
	expectRunning()

	save := catchInPause(t, c, worker)
	_ = save.Stop(syscall.SIGKILL) // It reports the signal.
	expectRunning()

	if err := keeperapi.WhileFrozen(t.Context(), c.Folder, func(context.Context) error {
		harness.Kill(t, c.Folder.Keeper())
		return nil
	}); err == nil {
		t.Error("a pause that the keeper's crash cut short counts as whole")
	}
	expectRunning()
}

// catchInPause returns a save that is suspended while the cluster is frozen.
func catchInPause(t *testing.T, c *harness.Cluster, node cgroup.Group) *harness.Background {
	save := harness.StartBackground(t, c.Command("snapshot", "save", "killed"))
	// It runs in short turns, so that it cannot get through a pause unseen.
	for began := time.Now(); time.Since(began) < harness.Patience; {
		harness.Must(t, save.Process.Signal(syscall.SIGSTOP))
		if time.Sleep(20 * time.Millisecond); node.Frozen() {
			return save
		}
		harness.Must(t, save.Process.Signal(syscall.SIGCONT))
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatal("the save never froze the cluster")
	return nil
}
