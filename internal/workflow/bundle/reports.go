package bundle

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/doctor"
)

// Reports lists what the status, doctor and version commands would print. It
// fails if there is no cluster to report on.
func Reports(folder home.Cluster) ([]Report, error) {
	if _, err := os.Stat(folder.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, &home.NotFoundError{Name: folder.Name}
	}
	return []Report{
		jsonReport("status.json", func(ctx context.Context) (cluster.Status, error) { return cluster.Inspect(ctx, folder) }),
		jsonReport("doctor.json", func(context.Context) ([]checkup.Finding, error) {
			return doctor.Examine(doctor.Needs{StateDir: string(folder.Home), Nodes: 1}), nil
		}),
		jsonReport("version.json", func(context.Context) (release.Versions, error) { return release.Version(), nil }),
	}, nil
}
