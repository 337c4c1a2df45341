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
	return disk.Exchange(c.Folder.Dir, c.Folder.Twin().Dir)
}

// wayBack is nil unless the cluster is a snapshot's copy that has never worked.
func (c *Cluster) wayBack() error {
	if !c.Folder.Unproven() {
		return nil
	}
	return fmt.Errorf("the cluster as it was before the restore is kept in %q: to go back to it, run `raftup stop --name %s`, and swap that folder with %q",
		c.Folder.Twin().Dir, c.Folder.Name, c.Folder.Dir)
}

// tidyTwin spares what a restore has replaced until its copy has worked.
func (c *Cluster) tidyTwin(ctx context.Context) {
	if c.Folder.Unproven() {
		return
	}
	if err := c.discardTwin(ctx); err != nil {
		c.report.Warnf("what a restore has left stays: %v", err)
	}
}

// discardTwin removes what a restore has replaced, or the copy of one that failed or was killed.
func (c *Cluster) discardTwin(ctx context.Context) error {
	twin := &Cluster{Folder: c.Folder.Twin(), report: c.report}
	if twin.Spec, _ = twin.Folder.Load(); twin.Spec != nil && !twin.Folder.Unproven() {
		if err := twin.keepForeignData(ctx); err != nil {
			return err
		}
	}
	// Without its description, the rest of a copy is not taken for the user's data.
	if err := disk.RemoveFile(twin.Folder.SpecFile()); err != nil {
		return err
	}
	return disk.Discard(twin.Folder.Dir)
}
