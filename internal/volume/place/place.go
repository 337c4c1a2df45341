// Package place says where a volume's data really is, whatever links and
// mounts lead there, and keeps two volumes from having the same.
package place

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Place is where a path led when it was looked at.
type Place struct {
	// Path has no symbolic links.
	Path   string `json:"path"`
	Device bool   `json:"device,omitempty"`
	Disk   Disk   `json:"disk"`
	// Beneath holds Disk's mount point.
	Beneath Disk `json:"beneath,omitzero"`
	// Bound is set if Disk shows a filesystem that was already mounted elsewhere.
	Bound bool `json:"bound,omitempty"`
	// Spots are the data, and then each mount point on the way to it.
	Spots []Spot `json:"spots"`
}

// Spot is a path from the top of a filesystem, and so the same through every mount of it.
type Spot struct {
	// Filesystem is empty for the node's own files.
	Filesystem string `json:"filesystem,omitempty"`
	Path       string `json:"path"`
}

// Within reports whether a path is a folder, or lies in it.
func Within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// Finder locates the paths of one node.
type Finder struct {
	// VolumeFolders are where plugins mount filesystems that only one volume has.
	VolumeFolders []string
}

// Find returns where a path leads, or where it would be if it existed.
func (f Finder) Find(path string) (Place, error) {
	path, missing := filepath.Clean(path), ""
	resolved, err := filepath.EvalSymlinks(path)
	for errors.Is(err, fs.ErrNotExist) && path != "/" {
		path, missing = filepath.Dir(path), filepath.Join(filepath.Base(path), missing)
		resolved, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return Place{}, err
	}
	stat, err := inspect(unix.AT_FDCWD, resolved)
	if err != nil {
		return Place{}, err
	}
	return f.describe(filepath.Join(resolved, missing), stat)
}

// Of returns the place of an open file whose name has no links.
func (f Finder) Of(file *os.File) (Place, error) {
	stat, err := inspect(int(file.Fd()), "")
	if err != nil {
		return Place{}, err
	}
	return f.describe(file.Name(), stat)
}

// FindEntry returns the place of a name in its folder, whatever is mounted on it or it links to.
func (f Finder) FindEntry(path string) (Place, error) {
	folder, err := f.Find(filepath.Dir(path))
	if err != nil {
		return Place{}, err
	}
	folder.Path = filepath.Join(folder.Path, filepath.Base(path))
	folder.Spots[0].Path = filepath.Join(folder.Spots[0].Path, filepath.Base(path))
	return folder, nil
}

func inspect(dir int, path string) (*unix.Statx_t, error) {
	var stat unix.Statx_t
	if err := unix.Statx(dir, path, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_MNT_ID, &stat); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return &stat, nil
}

func (f Finder) describe(path string, stat *unix.Statx_t) (Place, error) {
	root, err := inspect(unix.AT_FDCWD, "/")
	if err != nil {
		return Place{}, err
	}
	place := Place{Path: path, Disk: Disk{Folder: "/", MountPoint: "/"}, Spots: []Spot{{Path: path}}}
	switch {
	case stat.Mode&unix.S_IFMT == unix.S_IFBLK:
		place.Device, place.Disk = true, Disk{Type: "device"}
		place.Spots[0].Filesystem, err = untilReboot(int(stat.Rdev_major), int(stat.Rdev_minor))
		place.Spots[0].Path = "/"
	case stat.Mnt_id != root.Mnt_id:
		err = f.followMounts(&place, stat.Mnt_id, root.Mnt_id)
	}
	return place, err
}

// followMounts goes outwards from the place's mount to the node's root.
func (f Finder) followMounts(place *Place, id, rootID uint64) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	byID := func(id uint64) int {
		return slices.IndexFunc(mounts, func(mount *mountinfo.Info) bool { return uint64(mount.ID) == id })
	}
	root, disks := byID(rootID), []Disk{}
	place.Spots = nil
	for path := place.Path; ; {
		index := byID(id)
		if index < 0 || root < 0 || !Within(mounts[index].Mountpoint, path) {
			return fmt.Errorf("the mounts on the way to %s are changing", place.Path)
		}
		mount := mounts[index]
		disk, err := diskOf(mount, mounts[root])
		if err != nil {
			return err
		}
		bound := slices.ContainsFunc(mounts[:index], func(other *mountinfo.Info) bool { return sameFilesystem(mount, other) })
		if disks = append(disks, disk); len(disks) == 1 {
			place.Disk, place.Bound = disk, bound
		} else if len(disks) == 2 {
			place.Beneath = disk
		}
		// Copies of one image have one UUID, so a volume's own filesystem goes by its mount point.
		holds := func(folder string) bool { return strings.HasPrefix(mount.Mountpoint, folder+"/") }
		if private := !bound && !disk.onServer() && slices.ContainsFunc(f.VolumeFolders, holds); !private {
			spot, err := spotOf(path, disk, mount)
			if err != nil {
				return err
			}
			place.Spots = append(place.Spots, spot)
		}
		if id == rootID {
			return nil
		}
		outer, err := inspect(unix.AT_FDCWD, filepath.Dir(mount.Mountpoint))
		if err != nil {
			return err
		}
		path, id = mount.Mountpoint, outer.Mnt_id
	}
}

func spotOf(path string, disk Disk, mount *mountinfo.Info) (spot Spot, err error) {
	spot = Spot{Filesystem: disk.ID, Path: filepath.Join(disk.Folder, strings.TrimPrefix(path, mount.Mountpoint))}
	if !disk.InNode() && disk.ID == "" {
		spot.Filesystem, err = untilReboot(mount.Major, mount.Minor)
	}
	return spot, err
}

// untilReboot names a device alike in all sandboxes, and unlike any after a reboot.
func untilReboot(major, minor int) (string, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%s/%d:%d", strings.TrimSpace(string(boot)), major, minor), err
}

// overlaps reports whether two places are the same, or one lies inside the other.
func (p Place) overlaps(other Place, sameNode bool) bool {
	holds := func(outer, inner Place) bool {
		return len(outer.Spots) > 0 && slices.ContainsFunc(inner.Spots, func(spot Spot) bool {
			top := outer.Spots[0]
			return spot.Filesystem == top.Filesystem && (sameNode || spot.Filesystem != "") && Within(top.Path, spot.Path)
		})
	}
	return holds(p, other) || holds(other, p)
}
