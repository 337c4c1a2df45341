package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/spec"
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
		progress.Step{Title: "Writing and checking the backup", Run: func(ctx context.Context) error { return c.writeBackup(ctx, file.Content()) }},
		progress.Step{Run: func(context.Context) error { return file.Publish() }},
	)
}

// writeBackup fills an empty file, and reads it back. Without a sandbox, it asks each control plane until one can give it.
func (c *Cluster) writeBackup(ctx context.Context, file *os.File) (err error) {
	if len(c.Spec.WithRole(spec.ControlPlane)) > 0 {
		return backup.Save(ctx, c.Folder, file)
	}
	for _, machine := range c.Spec.ControlPlaneMachines() {
		failure := file.Truncate(0)
		if failure == nil {
			failure = keeperapi.Transfer(ctx, keeperapi.ConnectTo(c.Folder, machine), http.MethodGet, keeperapi.BackupPath, nil, io.NewOffsetWriter(file, 0))
		}
		if failure == nil {
			return errors.Join(file.Sync(), errorOf(backup.Open(file)))
		}
		err = errors.Join(err, fmt.Errorf("%s: %w", machine.Name, failure))
	}
	return err
}
