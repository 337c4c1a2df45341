package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/protocol/keeperapi"
)

// Pause freezes all the cluster's processes, and closes its ports. It can be run again after a crash.
func (c *Cluster) Pause(ctx context.Context, timeout time.Duration) error {
	if len(c.Spec.Machines) > 0 {
		return errors.New("a cluster with enrolled machines cannot be paused, since those would run on: unenroll them, or use `raftup stop`")
	}
	ctx, cancel := withTimeout(ctx, timeout, 0)
	defer cancel()
	if !c.Folder.Paused() {
		if err := c.requireControlPlane(); err != nil {
			return err
		} else if err := order(ctx, c, keeperapi.BeginPause, rpc.Nothing{}); err != nil {
			return err
		}
	}
	if err := c.freeze(ctx); err != nil {
		undoing, cancel := patience.Afterwards(ctx)
		defer cancel()
		return errors.Join(fmt.Errorf("the cluster runs on, since it could not be frozen: %w", err), c.wake(undoing))
	}
	return nil
}

// freeze lets the next keeper start first, which saves that time at a resume.
func (c *Cluster) freeze(ctx context.Context) error {
	group, err := cgroup.Load(c.Folder.CgroupFile())
	if err != nil || group.Frozen() {
		return err
	}
	if err := c.Folder.Keeper().Replace(ctx); err != nil {
		return err
	}
	if err := service.Await(ctx, func(context.Context) bool { return c.Folder.Keeper().Running() }); err != nil {
		return err
	}
	return group.Freeze(ctx)
}

// Resume returns once a paused cluster serves again. One that runs is no error.
func (c *Cluster) Resume(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := withTimeout(ctx, timeout, 0)
	defer cancel()
	if err := c.wakeToServe(ctx); err != nil {
		return err
	} else if err := c.requireControlPlane(); err != nil {
		return err
	}
	return c.awaitControlPlane(ctx)
}

// wakeToServe leaves a cluster paused if another program has taken one of its ports meanwhile.
func (c *Cluster) wakeToServe(ctx context.Context) error {
	if group, err := cgroup.Load(c.Folder.CgroupFile()); err == nil && c.Folder.Paused() && group.Frozen() {
		if err := c.checkStoredPorts(); err != nil {
			return fmt.Errorf("the cluster stays paused: %w", err)
		}
	}
	return c.wake(ctx)
}

// wake removes the mark last, so that no frozen cluster lacks it.
func (c *Cluster) wake(ctx context.Context) error {
	if !c.Folder.Paused() {
		return nil
	}
	group, err := cgroup.Load(c.Folder.CgroupFile())
	if err != nil {
		return err
	}
	wasFrozen := group.Frozen()
	if err := group.Thaw(); err != nil {
		return err
	}
	// After a pause that was cut short, this may still be the keeper that began it, which would not end it.
	if !wasFrozen {
		if err := c.Folder.Keeper().Replace(ctx); err != nil {
			return err
		}
	}
	return os.Remove(c.Folder.PausedFile())
}
