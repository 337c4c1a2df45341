package cluster

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/home"
)

// Confirm is asked before volumes are lost, and refuses with an error.
type Confirm func(volumes []string) error

// Delete removes a cluster in any state, and reports whether there was one.
func Delete(ctx context.Context, folder home.Cluster, timeout time.Duration, report *progress.Reporter, confirm Confirm) (existed bool, err error) {
	c, err := lock(ctx, folder, report)
	if _, missing := errors.AsType[*home.NotFoundError](err); missing {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer c.Close()
	if err := folder.CheckOwned(); err != nil {
		return true, err
	}
	// A damaged description must not make a cluster impossible to delete.
	c.Spec, err = folder.Load()
	if _, newer := errors.AsType[*disk.NewerFormatError](err); newer {
		return true, err
	}
	var backups []string
	if len(backup.Daily.Files(folder))+len(backup.BeforeUpgrade.Files(folder)) > 0 {
		backups = append(backups, "the backups in "+folder.BackupsDir())
	}
	if err := c.confirmLoss(confirm, backups...); err != nil {
		return true, err
	}
	return true, c.destroy(ctx, timeout)
}

func (c *Cluster) confirmLoss(confirm Confirm, others ...string) error {
	if volumes := append(c.storedVolumes(), others...); len(volumes) > 0 {
		return confirm(volumes)
	}
	return nil
}

func (c *Cluster) destroy(ctx context.Context, timeout time.Duration) error {
	return c.report.Run(ctx,
		progress.Step{Run: c.thaw},
		progress.Step{Run: func(ctx context.Context) error {
			ctx, cancel := withTimeout(ctx, timeout, 0)
			defer cancel()
			return c.halt(ctx, syscall.SIGKILL)
		}},
		progress.Step{Run: c.discardTwin},
		progress.Step{Run: c.keepForeignData},
		progress.Step{Run: c.withdraw},
		progress.Step{Run: c.removeFolder},
		progress.Step{Run: func(ctx context.Context) error { return pruneReleases(ctx, c.Folder.Home) }},
	)
}

// removeFolder waits for a load-image, which works without the cluster's lock and could bring the folder back.
func (c *Cluster) removeFolder(ctx context.Context) error {
	unlock, err := disk.Lock(ctx, c.Folder.ImagesDir())
	if err == nil {
		defer unlock()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.Folder.Remove()
}

// withdraw removes what the cluster put outside its folder, and keeps it from being started again.
func (c *Cluster) withdraw(ctx context.Context) error {
	if c.Spec == nil || c.Folder.IsSpare() {
		return nil
	}
	// After a recovery that has failed, the machines wait for the next.
	if c.Spec.Complete {
		c.warnOfMachines()
	}
	c.Spec.Complete = false
	_ = c.Folder.Save(c.Spec) // Deleting has to work on a full disk.
	if c.Spec.API.Internal {
		c.tellNeighbours(ctx)
	}
	c.removeFromKubeconfigs()
	return c.autostart().Remove(ctx)
}
