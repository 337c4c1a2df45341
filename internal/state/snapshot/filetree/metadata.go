package filetree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// selinuxLabel is left to the policy of the machine that a file is on.
const selinuxLabel = "security.selinux"

// inode is what the kernel says of a path, without following it.
type inode struct{ unix.Statx_t }

func inspect(path string) (info inode, err error) {
	err = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &info.Statx_t)
	return info, pathError("stat", path, err)
}

// isMountPoint also holds for a bind mount of the same filesystem.
func (i *inode) isMountPoint() bool { return i.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 }

func (i *inode) modified() Time { return Time{Seconds: i.Mtime.Sec, Nanoseconds: int64(i.Mtime.Nsec)} }

func (i *inode) permissions() uint32 { return uint32(i.Mode) & 0o7777 }

// kind is empty for a socket.
func (i *inode) kind() Kind {
	for _, kind := range []Kind{File, Folder, Symlink, Pipe, CharDevice, BlockDevice} {
		if uint32(i.Mode)&unix.S_IFMT == kind.typeBits() {
			return kind
		}
	}
	return ""
}

func (k Kind) typeBits() uint32 {
	switch k {
	case Folder:
		return unix.S_IFDIR
	case Symlink:
		return unix.S_IFLNK
	case Pipe:
		return unix.S_IFIFO
	case CharDevice:
		return unix.S_IFCHR
	case BlockDevice:
		return unix.S_IFBLK
	}
	return unix.S_IFREG
}

// describe fills in all of an entry but its name and content.
func describe(path string, info *inode) (entry Entry, err error) {
	entry = Entry{Kind: info.kind(), Mode: info.permissions(), UID: info.Uid, GID: info.Gid, Modified: info.modified()}
	switch entry.Kind {
	case File:
		entry.Size = int64(info.Size)
	case CharDevice, BlockDevice:
		entry.Device = unix.Mkdev(info.Rdev_major, info.Rdev_minor)
	case Symlink:
		if entry.Target, err = os.Readlink(path); err != nil {
			return entry, err
		}
	}
	entry.Attributes, err = readAttributes(path)
	return entry, err
}

func readAttributes(path string) ([]Attribute, error) {
	list, err := readSized(func(into []byte) (int, error) { return unix.Llistxattr(path, into) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	} else if err != nil {
		return nil, pathError("list the attributes of", path, err)
	}
	var attributes []Attribute
	for _, name := range slices.Sorted(strings.SplitSeq(string(list), "\x00")) {
		if name == "" || name == selinuxLabel {
			continue
		}
		value, err := readSized(func(into []byte) (int, error) { return unix.Lgetxattr(path, name, into) })
		if err != nil {
			return nil, pathError("read "+name+" of", path, err)
		}
		attributes = append(attributes, Attribute{Name: name, Value: value})
	}
	return attributes, nil
}

// readSized asks for the size first, which is nearly always 0.
func readSized(read func(into []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	if size, err = read(buffer); err != nil {
		return nil, err
	}
	return buffer[:size], nil
}

// applyMetadata sets the owner first, since that clears the setuid bit and file capabilities.
func (e *Entry) applyMetadata(path string) error {
	if err := os.Lchown(path, int(e.UID), int(e.GID)); err != nil {
		return err
	}
	if e.Kind != Symlink {
		if err := unix.Chmod(path, e.Mode); err != nil {
			return pathError("chmod", path, err)
		}
	}
	for _, attribute := range e.Attributes {
		if err := unix.Lsetxattr(path, attribute.Name, attribute.Value, 0); err != nil {
			return fmt.Errorf("set the attribute %q of %q: %w", attribute.Name, e.Path, err)
		}
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: e.Modified.Seconds, Nsec: e.Modified.Nanoseconds}}
	return pathError("set the time of", path, unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW))
}

func pathError(operation, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: path, Err: err}
}
