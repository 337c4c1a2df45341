package place

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Disk is a mount, told from others by what outlasts a reboot. Device numbers do not.
type Disk struct {
	// Type is the kind of filesystem. It is empty for the node's own files, which a snapshot copies.
	Type string `json:"type,omitempty"`
	// ID comes from the filesystem's UUID or its server. It is empty if there is neither.
	ID string `json:"id,omitempty"`
	// Folder is the part of the filesystem that is mounted.
	Folder     string `json:"folder"`
	MountPoint string `json:"mountPoint"`
}

// InNode reports whether the disk is part of the node's own files.
func (d Disk) InNode() bool { return d.Type == "" }

// Same reports whether two disks show the same files.
func (d Disk) Same(other Disk) bool {
	return d.Type == other.Type && d.ID == other.ID && d.Folder == other.Folder
}

func (d Disk) String() string {
	if d.InNode() {
		return "the node's own disk"
	}
	return fmt.Sprintf("the %s filesystem that was mounted at %s", d.Type, d.MountPoint)
}

func (d Disk) onServer() bool { return strings.Contains(d.ID, ":") || strings.HasPrefix(d.ID, "//") }

func diskOf(mount, root *mountinfo.Info) (disk Disk, err error) {
	if sameFilesystem(mount, root) && Within(root.Root, mount.Root) {
		return Disk{Folder: filepath.Join("/", strings.TrimPrefix(mount.Root, root.Root)), MountPoint: mount.Mountpoint}, nil
	}
	disk = Disk{Type: mount.FSType, Folder: mount.Root, MountPoint: mount.Mountpoint}
	switch mount.FSType {
	case "ext2", "ext3", "ext4", "btrfs", "zfs":
		// The others make this number of the device's.
		var stat unix.Statfs_t
		err = unix.Statfs(mount.Mountpoint, &stat)
		disk.ID = fmt.Sprintf("%08x%08x", uint32(stat.Fsid.Val[0]), uint32(stat.Fsid.Val[1]))
	case "xfs":
		disk.ID, err = xfsUUID(mount.Mountpoint)
	default:
		if !strings.HasPrefix(mount.Source, "/dev/") && (Disk{ID: mount.Source}).onServer() {
			disk.ID = mount.Source
		}
	}
	if err != nil {
		return Disk{}, &fs.PathError{Op: "identify the filesystem at", Path: mount.Mountpoint, Err: err}
	}
	return disk, nil
}

func sameFilesystem(a, b *mountinfo.Info) bool { return a.Major == b.Major && a.Minor == b.Minor }

// xfsUUID asks with XFS_IOC_FSGEOMETRY_V1, which every kernel has.
func xfsUUID(mountPoint string) (string, error) {
	const request = 0x80705864
	var geometry struct {
		_    [8]uint64
		uuid [16]byte
		_    [32]byte
	}
	// A device that is mounted by itself would get the request instead.
	if info, err := os.Stat(mountPoint); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return "", err
	}
	file, err := os.Open(mountPoint)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(unsafe.Pointer(&geometry))); errno != 0 {
		return "", errno
	}
	return fmt.Sprintf("%x", geometry.uuid), nil
}
