package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
)

// File is a snapshot or a backup in the making. It has mode 0600, and belongs to whoever called sudo.
type File struct {
	path  string
	owner caller.User
	file  *os.File
	// named is set once the file has its path, and complete once it is to stay.
	named, complete bool
}

// CreateFile claims a new file. Where the filesystem allows, the file has no
// name until it is whole, so that not even a killed command leaves a part behind.
func CreateFile(path string) (*File, error) {
	f := &File{path: path, owner: caller.Current()}
	err := f.owner.Do(func() (err error) {
		if _, err := os.Lstat(path); err == nil {
			return fs.ErrExist
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if f.file, err = os.OpenFile(filepath.Dir(path), os.O_RDWR|unix.O_TMPFILE, 0o600); errors.Is(err, unix.EOPNOTSUPP) {
			f.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
			f.named = true
		}
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists already: name a new file", path)
	} else if err != nil {
		return nil, fmt.Errorf("%w: name a file in a folder that you can write to", err)
	}
	return f, nil
}

// Content is for a caller that fills the file itself.
func (f *File) Content() *os.File { return f.file }

// Fill exports a snapshot to the file.
func (f *File) Fill(ctx context.Context, snapshot *Snapshot) error {
	out := sparing{File: f.file}
	if sameFilesystem(f.file, snapshot.dir) {
		out.space = filetree.Space(snapshot.dir)
	}
	if err := snapshot.Export(ctx, out); err != nil {
		return err
	}
	return f.file.Sync()
}

// Publish makes a filled file appear, and stay.
func (f *File) Publish() error {
	if !f.named {
		if err := f.owner.Do(func() error {
			return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", f.file.Fd()), unix.AT_FDCWD, f.path, unix.AT_SYMLINK_FOLLOW)
		}); err != nil {
			return &fs.PathError{Op: "create", Path: f.path, Err: err}
		}
	}
	f.named, f.complete = true, true
	return errors.Join(f.file.Sync(), disk.Sync(filepath.Dir(f.path)))
}

// Withdraw undoes Publish, at Close.
func (f *File) Withdraw() { f.complete = false }

// Close removes the file unless it was published.
func (f *File) Close() error {
	err := f.file.Close()
	if f.named && !f.complete {
		return errors.Join(err, f.owner.Do(func() error { return os.Remove(f.path) }))
	}
	return err
}

// sparing leaves the reserve of a disk that clusters use. It has no space on any other.
type sparing struct {
	*os.File
	space filetree.Space
}

func (s sparing) Write(data []byte) (int, error) {
	if s.space != "" {
		if err := s.space.Check(int64(len(data))); err != nil {
			return 0, err
		}
	}
	return s.File.Write(data)
}

func sameFilesystem(file *os.File, path string) bool {
	var opened, named unix.Stat_t
	return unix.Fstat(int(file.Fd()), &opened) == nil && unix.Stat(path, &named) == nil && opened.Dev == named.Dev
}

// OpenFile opens a file with the rights of whoever called sudo.
func OpenFile(path string) (file *os.File, err error) {
	err = caller.Current().Do(func() (err error) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return errors.New("it is a folder: name a file that raftup has saved")
		}
		file, err = os.Open(path)
		return err
	})
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: it is read with your rights and not root's, so make it yours", err)
	}
	return file, err
}
