package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MountError reports a mount that stopped a removal.
type MountError struct{ Path string }

func (e *MountError) Error() string {
	return fmt.Sprintf("%s is a mount point, and removal never crosses one: unmount it and try again", e.Path)
}

// RemoveTree removes a file or folder. It follows no symbolic link and enters
// no mount, not even a bind mount of the same filesystem. A missing path is no error.
func RemoveTree(path string) error {
	path = filepath.Clean(path)
	parent, err := os.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return removeEntry(parent, filepath.Base(path))
}

// Discard is RemoveTree, with the removal on disk.
func Discard(path string) error {
	if err := RemoveTree(path); err != nil {
		return err
	}
	if err := Sync(filepath.Dir(filepath.Clean(path))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func removeEntry(parent *os.File, name string) error {
	err := unix.Unlinkat(int(parent.Fd()), name, 0)
	// Another command may add a file to the folder, until that is gone.
	for tries := 0; tries < 10 && (errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTEMPTY)); tries++ {
		if err := emptyFolder(parent, name); err != nil {
			return err
		}
		err = unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
	}
	return removalError(parent, name, err)
}

func emptyFolder(parent *os.File, name string) error {
	fd, err := unix.Openat2(int(parent.Fd()), name, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return removalError(parent, name, err)
	}
	folder := os.NewFile(uintptr(fd), filepath.Join(parent.Name(), name))
	defer folder.Close()
	entries, err := folder.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := removeEntry(folder, entry); err != nil {
			return err
		}
	}
	return nil
}

func removalError(parent *os.File, name string, err error) error {
	switch {
	case err == nil, errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.EXDEV), errors.Is(err, unix.EBUSY):
		return &MountError{Path: filepath.Join(parent.Name(), name)}
	default:
		return &fs.PathError{Op: "remove", Path: filepath.Join(parent.Name(), name), Err: err}
	}
}
