package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Lock makes the state folder, and excludes others from choosing names and
// ports and from adding or pruning releases.
func (h Home) Lock(ctx context.Context) (unlock func(), err error) {
	// Others may look up a name, and so learn that they need root, but not list or read.
	umask := unix.Umask(0o022)
	err = os.MkdirAll(h.clustersDir(), 0o711)
	unix.Umask(umask)
	if err != nil {
		return nil, err
	}
	return lockFolder(ctx, h.clustersDir(), func() {})
}

// Lock excludes other commands from changing the cluster. It calls onWait if it has to wait.
func (c Cluster) Lock(ctx context.Context, onWait func()) (unlock func(), err error) {
	unlock, err = lockFolder(ctx, c.Dir, onWait)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &NotFoundError{c.Name}
	}
	return unlock, err
}

// lockFolder polls, because a blocking flock cannot be interrupted. It opens
// the folder anew each time: the holder may remove or replace it.
func lockFolder(ctx context.Context, path string, onWait func()) (unlock func(), err error) {
	for first := true; ; first = false {
		folder, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil && isAt(folder, path) {
			return func() { folder.Close() }, nil
		}
		folder.Close()
		if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		if first {
			onWait()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func isAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
