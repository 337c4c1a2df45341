package home

import (
	"context"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/userns"
)

// Lock makes the state folder, and excludes others from choosing names and
// ports and from adding or pruning releases.
func (h Home) Lock(ctx context.Context) (unlock func(), err error) {
	// Others may look up a name of root's, and so learn that they need sudo, but not list or read.
	mode := fs.FileMode(0o711)
	if userns.Unprivileged() {
		mode = 0o700
	}
	umask := unix.Umask(0o022)
	err = disk.MakeFolder(h.clustersDir(), mode)
	unix.Umask(umask)
	if err != nil {
		return nil, err
	}
	return disk.Lock(ctx, h.clustersDir())
}

// Lock excludes other commands from changing the cluster.
func (c Cluster) Lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = disk.Lock(ctx, c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &NotFoundError{c.Name}
	}
	return unlock, err
}
