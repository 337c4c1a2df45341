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
	return Lock(ctx, h.clustersDir(), func() {})
}

// Lock excludes other commands from changing the cluster. It calls onWait if it has to wait.
func (c Cluster) Lock(ctx context.Context, onWait func()) (unlock func(), err error) {
	unlock, err = Lock(ctx, c.Dir, onWait)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &NotFoundError{c.Name}
	}
	return unlock, err
}

// Lock takes a folder's lock. It calls onWait if it has to wait.
func Lock(ctx context.Context, path string, onWait func()) (unlock func(), err error) {
	return awaitLock(ctx, path, unix.LOCK_EX, onWait)
}

// LockShared excludes only those who call Lock.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return awaitLock(ctx, path, unix.LOCK_SH, func() {})
}

// TryLock is Lock, but fails where that would wait.
func TryLock(path string) (unlock func(), err error) { return tryLock(path, unix.LOCK_EX) }

// awaitLock polls, because a blocking flock cannot be interrupted.
func awaitLock(ctx context.Context, path string, how int, onWait func()) (unlock func(), err error) {
	for first := true; ; first = false {
		if unlock, err := tryLock(path, how); !errors.Is(err, unix.EWOULDBLOCK) {
			return unlock, err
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

// tryLock opens the folder anew each time: the holder may remove or replace it.
func tryLock(path string, how int) (unlock func(), err error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(folder.Fd()), how|unix.LOCK_NB); err == nil && !isAt(folder, path) {
		err = unix.EWOULDBLOCK
	}
	if err != nil {
		folder.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { folder.Close() }, nil
}

func isAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
