package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Waiting says how a command waits for locks.
type Waiting struct {
	// Limit is 0 for the default.
	Limit time.Duration
	// Notice is told who holds a lock that is not had soon.
	Notice func(holder string)
}

const (
	defaultWait = 10 * time.Minute
	// quietWait covers the locks that others hold for one small change.
	quietWait = 300 * time.Millisecond
)

type waitingKey struct{}

// WithWaiting applies to every lock that is taken with the context.
func WithWaiting(ctx context.Context, waiting Waiting) context.Context {
	return context.WithValue(ctx, waitingKey{}, waiting)
}

// Lock takes the lock of a folder or file, which lasts no longer than this process.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return awaitLock(ctx, path, unix.LOCK_EX)
}

// LockShared excludes only those who call Lock.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return awaitLock(ctx, path, unix.LOCK_SH)
}

// TryLock is Lock, but fails with unix.EWOULDBLOCK where that would wait.
func TryLock(path string) (unlock func(), err error) { return tryLock(path, unix.LOCK_EX) }

// awaitLock polls, because a blocking flock cannot be interrupted.
func awaitLock(ctx context.Context, path string, how int) (unlock func(), err error) {
	waiting, _ := ctx.Value(waitingKey{}).(Waiting)
	limit := cmp.Or(waiting.Limit, defaultWait)
	notice, exhausted := time.After(quietWait), time.After(limit)
	for {
		if unlock, err := tryLock(path, how); !errors.Is(err, unix.EWOULDBLOCK) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-exhausted:
			return nil, fmt.Errorf("after %s, %s is still locked by %s: let that finish or end it, and try again", limit, path, holderOf(path))
		case <-notice:
			if waiting.Notice != nil {
				waiting.Notice(holderOf(path))
			}
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// holderOf describes the process that holds a lock, from the kernel's list of them.
func holderOf(path string) string {
	var stat unix.Stat_t
	locks, _ := os.ReadFile("/proc/locks")
	_ = unix.Stat(path, &stat) // Nothing matches then.
	for line := range strings.Lines(string(locks)) {
		// A line reads "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF". On btrfs, stat gives another device.
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[1] != "FLOCK" || !strings.HasSuffix(fields[5], fmt.Sprint(":", stat.Ino)) {
			continue
		}
		command, err := os.ReadFile("/proc/" + fields[4] + "/cmdline")
		if err != nil {
			continue
		}
		words := strings.Split(strings.TrimSuffix(string(command), "\x00"), "\x00")
		words[0] = filepath.Base(words[0])
		state := ""
		if status, _ := os.ReadFile("/proc/" + fields[4] + "/status"); strings.Contains(string(status), "\nState:\tT") {
			state = ", which is suspended"
		}
		return fmt.Sprintf("%.200q (process %s%s)", strings.Join(words, " "), fields[4], state)
	}
	return "another process"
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
