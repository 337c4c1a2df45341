package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// MountOwnView makes the caller's cgroup the root of a new cgroup namespace,
// and mounts the hierarchies at Mountpoint. The namespace belongs to the
// calling thread, which must be the main one.
func MountOwnView(unified bool) error {
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("make a cgroup namespace: %w", err)
	}
	if unified {
		return unix.Mount("cgroup2", Mountpoint, "cgroup2", flags, "")
	}
	members, err := memberships(os.Getpid(), false)
	if err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", Mountpoint, "tmpfs", flags, "mode=755"); err != nil {
		return err
	}
	for _, member := range members {
		options := strings.Join(member.controllers, ",")
		name, named := strings.CutPrefix(options, "name=")
		if named {
			options = "none," + options
		}
		dir := filepath.Join(Mountpoint, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := unix.Mount("cgroup", dir, "cgroup", flags, options); err != nil {
			return fmt.Errorf("mount the %s hierarchy: %w", name, err)
		}
		if len(member.controllers) == 1 {
			continue
		}
		for _, controller := range member.controllers {
			if err := os.Symlink(name, filepath.Join(Mountpoint, controller)); err != nil {
				return err
			}
		}
	}
	return nil
}
