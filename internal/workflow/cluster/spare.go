package cluster

import (
	"context"
	"fmt"
	"syscall"

	"raftup.dev/raftup/internal/linux/disk"
)

// This file deals with the other folder that a cluster has during a restore, and after one that was killed.

func (c *Cluster) swapBack(ctx context.Context) error {
	if err := c.halt(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	return disk.Exchange(c.Folder.Dir, c.Folder.Spare().Dir)
}

// wayBack is nil unless the cluster is a snapshot's copy that has never worked.
func (c *Cluster) wayBack() error {
	if !c.Folder.Unproven() {
		return nil
	}
	return fmt.Errorf("the cluster as it was before the restore is kept in %q: to go back to it, run `raftup stop --name %s`, and swap that folder with %q",
		c.Folder.Spare().Dir, c.Folder.Name, c.Folder.Dir)
}

// tidySpare spares what a restore has replaced until its copy has worked.
func (c *Cluster) tidySpare(ctx context.Context) {
	if c.Folder.Unproven() {
		return
	}
	if err := c.discardSpare(ctx); err != nil {
		c.report.Warnf("what a restore has left stays: %v", err)
	}
}

// discardSpare removes what a restore has replaced, or the copy of one that failed or was killed.
func (c *Cluster) discardSpare(ctx context.Context) error {
	spare := &Cluster{Folder: c.Folder.Spare(), report: c.report}
	if spare.Spec, _ = spare.Folder.Load(); spare.Spec != nil && !spare.Folder.Unproven() {
		if err := spare.keepForeignData(ctx); err != nil {
			return err
		}
	}
	// Without its description, the rest of a copy is not taken for the user's data.
	if err := disk.RemoveFile(spare.Folder.SpecFile()); err != nil {
		return err
	}
	return disk.Discard(spare.Folder.Dir)
}
