package disk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Lock takes the lock of a folder or file, which lasts no longer than this process. It calls onWait if it has to wait.
func Lock(ctx context.Context, path string, onWait func()) (unlock func(), err error) {
	return awaitLock(ctx, path, unix.LOCK_EX, onWait)
}

// LockShared excludes only those who call Lock.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return awaitLock(ctx, path, unix.LOCK_SH, func() {})
}

// TryLock is Lock, but fails with unix.EWOULDBLOCK where that would wait.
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

// tryLock opens the path anew each time: the holder may remove or replace it.
func tryLock(path string, how int) (unlock func(), err error) {
	locked, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(locked.Fd()), how|unix.LOCK_NB); err == nil && !IsAt(locked, path) {
		err = unix.EWOULDBLOCK
	}
	if err != nil {
		locked.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { locked.Close() }, nil
}

// IsAt reports whether an open file has that name.
func IsAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
