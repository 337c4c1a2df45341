package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A power cut keeps only what was synced: a file's content by a sync of the file, and its name by a sync of its folder.

// Sync puts a file's content, or a folder's names, on disk.
func Sync(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Some filesystems, such as 9p, have nothing to sync for a folder and say so.
	if err := file.Sync(); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

// BeginSync has the disk write a file's content meanwhile, so that a later Sync has little left to wait for.
func BeginSync(fd int) error { return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) }

// MakeFolder is os.MkdirAll, with each new name on disk.
func MakeFolder(path string, mode fs.FileMode) error {
	parent, err := filepath.Dir(filepath.Clean(path)), os.Mkdir(path, mode)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MakeFolder(parent, mode); err == nil {
			err = os.Mkdir(path, mode)
		}
	}
	if err == nil {
		return Sync(parent)
	}
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

// Rename is os.Rename, with both names on disk. The content must have been synced before.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if filepath.Dir(from) == filepath.Dir(to) {
		return Sync(filepath.Dir(to))
	}
	return errors.Join(Sync(filepath.Dir(to)), Sync(filepath.Dir(from)))
}

// Exchange swaps two folders in one step, with both names on disk.
func Exchange(one, other string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, one, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE); err != nil {
		return &os.LinkError{Op: "exchange", Old: one, New: other, Err: err}
	}
	return errors.Join(Sync(filepath.Dir(one)), Sync(filepath.Dir(other)))
}

// RemoveFile removes a file for good. A missing one is no error.
func RemoveFile(path string) error {
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// parallelSyncs lets the kernel serve many files with one flush of the disk's cache.
const parallelSyncs = 64

// SyncTree puts a folder and all that is in it on disk. Unlike a sync of the
// filesystem, it does not wait for other programs' writes. Files may come and go meanwhile.
func SyncTree(ctx context.Context, dir string) error {
	var paths []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			paths = append(paths, path)
		} else if path != dir && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	// With every write under way first, one commit of the journal covers them all.
	for _, step := range []func(int) error{BeginSync, unix.Fsync} {
		if err := forEachFile(ctx, paths, step); err != nil {
			return err
		}
	}
	return Sync(filepath.Dir(dir))
}

func forEachFile(ctx context.Context, paths []string, step func(fd int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(parallelSyncs, len(paths)) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < len(paths); i = int(next.Add(1)) - 1 {
				fd, err := unix.Open(paths[i], unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
				if err != nil && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP)) {
					continue
				} else if err == nil {
					err = errors.Join(step(fd), unix.Close(fd))
				}
				if err != nil {
					return &fs.PathError{Op: "sync", Path: paths[i], Err: err}
				} else if ctx.Err() != nil {
					return context.Cause(ctx)
				}
			}
			return nil
		})
	}
	return group.Wait()
}
