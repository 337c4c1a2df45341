package local

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/loop"
	"raftup.dev/raftup/internal/volume/store"
)

// mountFilesystem mounts a volume at the request's target. No pod writes to a sealed one.
// raftup-runc keeps a read-only mount so for a container that asks to write.
func (v *Volumes) mountFilesystem(record *store.Record, request Request, sealed bool) error {
	data, _, err := v.openData(record)
	if err != nil {
		return err
	}
	defer data.Close()
	if err := os.MkdirAll(request.Target, 0o750); err != nil {
		return err
	}
	flags, others := splitOptions(request.Options)
	switch {
	case record.Plugin == volume.PluginExt4:
		err = mountImage(data.Name(), request.Target, others, sealed)
	case others != "":
		return &RefusedError{Reason: fmt.Sprintf("the mount options %q do not apply to a folder", others)}
	default:
		err = unix.Mount(descriptorPath(data), request.Target, "", unix.MS_BIND, "")
	}
	if request.ReadOnly {
		flags |= unix.MS_RDONLY
	}
	if err == nil && flags != 0 {
		err = addFlags(request.Target, flags)
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", record.Path, err)
	}
	return nil
}

// mountImage leaves the mount as the device's only user, so the last unmount frees it.
func mountImage(image, target, options string, readOnly bool) error {
	device, err := loop.Open(image, false)
	if err != nil {
		return err
	}
	defer device.Close()
	var flags uintptr
	if readOnly {
		flags = unix.MS_RDONLY
	}
	return unix.Mount(device.Name(), target, "ext4", flags, options)
}

// checkWritable notices a filesystem that has given up. Where its room could not be
// reserved, a full disk can fail a write to its journal, and only a new mount mends that.
func checkWritable(record *store.Record) error {
	index := slices.IndexFunc(record.Mounts, func(m store.Mount) bool { return !m.ReadOnly })
	if record.Plugin != volume.PluginExt4 || record.Block || index < 0 {
		return nil
	}
	mounts, _ := mountinfo.GetMounts(mountinfo.SingleEntryFilter(record.Mounts[index].Target)) // What cannot be seen is no fault.
	for _, mount := range mounts {
		if options := strings.Split(mount.VFSOptions, ","); slices.Contains(options, "ro") || slices.Contains(options, "emergency_ro") {
			return errors.New("the filesystem has turned read-only after a failed write, as on a full disk: make room, then delete all its pods")
		}
	}
	return nil
}

// addFlags keeps the restrictions that the mount already has.
func addFlags(target string, flags uintptr) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(target, &stat); err != nil {
		return err
	}
	// These four have the same values in both sets of flags.
	flags |= uintptr(stat.Flags) & (unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|flags, "")
}

// splitOptions parts the options of a mount from those of a filesystem.
func splitOptions(options []string) (flags uintptr, others string) {
	known := map[string]uintptr{
		"": 0, "defaults": 0, "rw": 0, "ro": unix.MS_RDONLY,
		"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC,
		"noatime": unix.MS_NOATIME, "nodiratime": unix.MS_NODIRATIME, "relatime": unix.MS_RELATIME, "strictatime": unix.MS_STRICTATIME,
	}
	var rest []string
	for _, option := range options {
		if flag, found := known[option]; found {
			flags |= flag
		} else {
			rest = append(rest, option)
		}
	}
	return flags, strings.Join(rest, ",")
}
