package made

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// What the kubelet adds to the modes of a volume for a pod's fsGroup.
const (
	fileBits   = 0o660
	folderBits = 0o770 | unix.S_ISGID
)

// HasGroup reports whether a volume's top folder is as ShareWithGroup leaves it.
func HasGroup(mountPoint string, gid int) bool {
	var stat unix.Stat_t
	return unix.Stat(mountPoint, &stat) == nil && int(stat.Gid) == gid && stat.Mode&folderBits == folderBits
}

// ShareWithGroup does to the data, which is mounted at mountPoint, what the kubelet does for
// a pod's fsGroup. Other pods may be at work in it, so no name is followed after it was looked at.
func (d Data) ShareWithGroup(mountPoint string, gid int) error {
	return shareEntry(unix.AT_FDCWD, mountPoint, mountPoint, gid, unix.RESOLVE_NO_MAGICLINKS)
}

func shareEntry(parent int, name, path string, gid int, resolve uint64) error {
	fd, err := unix.Openat2(parent, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: resolve})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EXDEV) {
		return nil // It has gone, or is a mount and so not the volume's.
	} else if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	kind, bits := stat.Mode&unix.S_IFMT, uint32(fileBits)
	if kind == unix.S_IFDIR {
		// A folder comes after what is in it, so a top that has the group proves that all was done.
		entries, err := os.ReadDir(descriptorPath(fd))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			if err := shareEntry(fd, entry.Name(), filepath.Join(path, entry.Name()), gid, unix.RESOLVE_NO_XDEV); err != nil {
				return err
			}
		}
		bits = folderBits
	}
	err = unix.Fchownat(fd, "", -1, gid, unix.AT_EMPTY_PATH)
	if kind != unix.S_IFLNK {
		err = errors.Join(err, unix.Chmod(descriptorPath(fd), stat.Mode&0o7777|bits))
	}
	// As with the kubelet, a file that cannot be changed keeps no pod from starting.
	if err != nil {
		slog.Warn("cannot give a file to the pod's group", "path", path, "error", err)
	}
	return nil
}
