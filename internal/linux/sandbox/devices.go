package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// hostDevices are bound from the host, since only root could make them. Being
// read-only keeps a node from changing their modes, but not from writing to them.
func hostDevices(root string) (binds []Bind) {
	for _, path := range append([]string{
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/kmsg", "/dev/tty", "/dev/net/tun", "/dev/fuse", "/dev/loop-control", "/dev/kvm",
	}, deviceUnder(root)...) {
		if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeDevice != 0 {
			binds = append(binds, Bind{Source: path, Target: path, ReadOnly: true})
		}
	}
	return binds
}

// deviceUnder returns the block device that holds a folder, if there is one.
// On btrfs and device-mapper, the kubelet looks at it before it starts.
func deviceUnder(dir string) []string {
	dir, _ = filepath.EvalSymlinks(dir)
	mounts, _ := mountinfo.GetMounts(mountinfo.ParentsFilter(dir))
	var nearest mountinfo.Info
	for _, mount := range mounts {
		relative, err := filepath.Rel(mount.Mountpoint, dir)
		if err == nil && filepath.IsLocal(relative) && len(mount.Mountpoint) >= len(nearest.Mountpoint) {
			nearest = *mount
		}
	}
	if !strings.HasPrefix(nearest.Source, "/dev/") {
		return nil
	}
	return []string{nearest.Source}
}
