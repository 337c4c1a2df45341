package cluster

import (
	"context"
	"errors"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/snapshot"
)

// SaveBackup writes a new file from a serving cluster, or else leaves nothing.
func (c *Cluster) SaveBackup(ctx context.Context, path string) (err error) {
	// A survivor will do without a quorum.
	if err := c.requireControlPlane(); err != nil && (!c.Running() || len(c.Spec.StartedControlPlanes()) == 0) {
		return err
	}
	file, err := snapshot.CreateFile(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return c.report.Run(ctx,
		progress.Step{Title: "Writing and checking the backup", Run: func(ctx context.Context) error { return backup.Save(ctx, c.Folder, file.Content()) }},
		progress.Step{Run: func(context.Context) error { return file.Publish() }},
	)
}
