package kubeconfig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
)

// Writers hold a lock for milliseconds, so one this old was left by a crash.
const staleLockAge = 10 * time.Second

// lock takes kubectl's lock, a file beside the kubeconfig. kubectl does not
// follow symlinks for that, so both the name and its target are locked.
func lock(name, target string) (unlock func(), err error) {
	// Raftups also queue on the folder, so that only one breaks a stale lock.
	leaveQueue, err := disk.Lock(context.Background(), filepath.Dir(target))
	if err != nil {
		leaveQueue = func() {} // NFS refuses this for folders. The lock file alone then serves.
	}
	var held []string
	unlock = func() {
		for _, path := range held {
			_ = os.Remove(path)
		}
		leaveQueue()
	}
	if err := createLockFile(target + ".lock"); err != nil {
		unlock()
		return nil, fmt.Errorf("lock the kubeconfig: %w", err)
	}
	held = append(held, target+".lock")
	// Where the link's folder is closed to us it is closed to kubectl too.
	if name != target && createLockFile(name+".lock") == nil {
		held = append(held, name+".lock")
	}
	return unlock, nil
}

func createLockFile(path string) error {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0)
		if err == nil {
			return file.Close()
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err := os.Lstat(path)
		// The second test covers a lock that is dated in the future.
		if err == nil && (time.Since(info.ModTime()) > staleLockAge || time.Since(start) > 2*staleLockAge) {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
}
