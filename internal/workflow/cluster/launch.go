package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/volume/loop"
)

// launch starts the cluster's init, which starts the keeper, which starts the nodes.
func (c *Cluster) launch(ctx context.Context) error {
	if err := c.clearRun(ctx); err != nil {
		return err
	}
	// The cluster outlives this command, and must not hold its caller's pipes or locks open.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("keep inherited files from the cluster: %w", err)
	}
	programs := c.Folder.Home.ReleaseDir(c.Spec.Release)
	// Init goes through a link, so that an upgrade can give it another keeper.
	if err := errors.Join(disk.MakeFolder(c.Folder.RunDir(), 0o700), disk.Link(programs, c.Folder.KeeperRelease()), disk.Link(programs, c.Folder.InitRelease())); err != nil {
		return err
	}
	init := exec.Command(filepath.Join(programs, release.Init), c.Spec.Name)
	init.Env = append(init.Environ(), home.Variable+"="+string(c.Folder.Home))
	plan := sandbox.Plan{
		Shared:  c.sharedFolders(),
		Child:   c.Folder.Keeper(),
		Command: []string{filepath.Join(c.Folder.KeeperRelease(), release.Executable), "keeper", "--name", c.Spec.Name},
	}
	if err := sandbox.Start(c.Folder.Init(), init, plan, func(pid int) error { return c.placeInit(ctx, pid) }); err != nil {
		return err
	}
	go func() { _ = init.Wait() }() // If it ends early, its log says why.
	return nil
}

// placeInit makes the cluster's cgroup, and moves init into a leaf of it.
func (c *Cluster) placeInit(ctx context.Context, pid int) error {
	scoped := systemd.GivesScopes()
	findParent := cgroup.Parent
	if scoped {
		shutdown := systemd.Command{
			Args:        []string{filepath.Join(c.Folder.Home.ReleaseDir(c.Spec.Release), release.Executable), "keeper", "shutdown", "--name", c.Spec.Name, strconv.Itoa(pid)},
			Environment: []string{home.Variable + "=" + string(c.Folder.Home)},
		}
		if err := systemd.MoveToScope(ctx, c.Spec.Name, pid, shutdown); err != nil {
			return err
		}
		findParent = func() (cgroup.Group, error) { return cgroup.Of(pid) }
	}
	parent, err := findParent()
	if err != nil {
		return err
	}
	group := parent.Child("raftup-" + c.Spec.Name + "-" + c.Spec.ID)
	// Recorded before it is made, so that delete finds it whatever happens next.
	if err := group.Save(c.Folder.CgroupFile()); err != nil {
		return err
	}
	if err := group.Create(); err != nil {
		return err
	}
	if err := group.Child("keeper").Join(pid); err != nil {
		return err
	}
	if scoped {
		if err := parent.Delegate(); err != nil {
			return err
		}
	}
	return group.Delegate()
}

// clearRun removes what the last run left. The cgroups go only once its last process has.
func (c *Cluster) clearRun(ctx context.Context) error {
	group, err := cgroup.Load(c.Folder.CgroupFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := group.Remove(ctx); err != nil {
		return err
	}
	loop.FreeOrphans()
	// Crashes of that run must not count against the next.
	nodes, _ := os.ReadDir(c.Folder.NodesDir())
	for _, node := range nodes {
		if err := c.Folder.Node(node.Name()).ClearRecords(); err != nil {
			return err
		}
	}
	return disk.RemoveTree(c.Folder.RunDir())
}
