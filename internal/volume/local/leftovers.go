package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// clearLeftovers erases what has a name that is set aside for a volume.
func (v *Volumes) clearLeftovers(record *store.Record) error {
	left, err := v.unmountLeftovers(record)
	for _, at := range left {
		if data, refusal := v.ownAt(record, at); refusal == nil {
			err = errors.Join(err, data.Erase())
		} else if !isForeign(refusal) {
			err = errors.Join(err, refusal)
		}
	}
	return err
}

// unmountLeftovers takes a plugin's mounts off those names, so that nothing enters them, and returns what is beneath.
func (v *Volumes) unmountLeftovers(record *store.Record) (left []place.Place, err error) {
	names, err := v.reservedNames(record)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		at, err := v.places.FindEntry(filepath.Join(v.folderOf(record), name))
		if err != nil {
			return nil, err
		}
		if rival, err := v.holds.Rival(record.ID, at); err != nil {
			return nil, err
		} else if rival != nil {
			continue
		}
		if err := detach(at.Path); err != nil {
			return nil, err
		}
		left = append(left, at)
	}
	return left, nil
}

// reservedNames lists what is set aside for a volume in its plugin's folder.
func (v *Volumes) reservedNames(record *store.Record) (names []string, err error) {
	if record.Registered() {
		return nil, nil
	}
	entries, err := os.ReadDir(v.folderOf(record))
	for _, entry := range entries {
		if plugin.Reserved(entry.Name(), record.ID) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// detach takes off every mount at or below a path, and removes the mount points if they are bare.
func detach(path string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		// As a shared mount, it would take the mounts inside it from its source too.
		err := unix.Mount("", mount.Mountpoint, "", unix.MS_REC|unix.MS_SLAVE, "")
		if err == nil {
			err = unix.Unmount(mount.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		}
		if err == nil {
			_ = unix.Rmdir(mount.Mountpoint) // It stays if it holds anything.
		} else if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
			return &fs.PathError{Op: "unmount", Path: mount.Mountpoint, Err: err}
		}
	}
	return nil
}
