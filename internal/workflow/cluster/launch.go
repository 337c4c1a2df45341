package cluster

import (
	"context"
	"errors"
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
	if err := keepFilesFromChildren(); err != nil {
		return err
	}
	programs := c.Folder.Home.ReleaseDir(c.Spec.Release)
	// Init goes through a link, so that an upgrade can give it another keeper.
	if err := errors.Join(disk.MakeFolder(c.Folder.RunDir(), 0o700), disk.Link(programs, c.Folder.KeeperRelease()), disk.Link(programs, c.Folder.InitRelease())); err != nil {
		return err
	}
	init := exec.Command(filepath.Join(programs, release.Init), c.Spec.Name)
	init.Env = append(init.Environ(), home.Variable+"="+string(c.Folder.Home))
	// A spare's folder is renamed while it runs.
	init.Dir = c.Folder.Dir
	within := c.Folder.FromWithin()
	plan := sandbox.Plan{
		Shared:  c.sharedFolders(),
		Child:   within.Keeper(),
		Command: []string{filepath.Join(within.KeeperRelease(), release.Executable), "keeper"},
	}
	if err := sandbox.Start(c.Folder.Init(), init, plan, func(pid int) error { return c.placeInit(ctx, pid) }); err != nil {
		return err
	}
	go func() { _ = init.Wait() }() // If it ends early, its log says why.
	return nil
}

// keepFilesFromChildren is for those that outlive this command, and must not hold its caller's pipes or locks open.
func keepFilesFromChildren() error {
	return os.NewSyscallError("close_range", unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC))
}

// placeInit makes the cluster's cgroup, and moves init into a leaf of it.
func (c *Cluster) placeInit(ctx context.Context, pid int) error {
	scoped := systemd.GivesScopes()
	findParent := cgroup.Parent
	if scoped {
		shutdown := systemd.Command{
			Args:        []string{filepath.Join(c.Folder.Home.ReleaseDir(c.Spec.Release), release.Executable), "keeper", "shutdown", strconv.Itoa(pid)},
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
	if err := group.Delegate(); err != nil || !c.Folder.IsSpare() {
		return err
	}
	return c.weigh(spareWeight)
}

// weigh sets the cluster's share of a busy CPU, in percent of the usual one.
func (c *Cluster) weigh(percent int) error {
	group, err := cgroup.Load(c.Folder.CgroupFile())
	if err != nil {
		return err
	} else if systemd.GivesScopes() {
		group = group.Above()
	}
	return group.Weigh(percent)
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
	if err := systemd.SweepScope(ctx, group.Above()); err != nil {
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
