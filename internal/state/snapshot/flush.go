package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/process"
)

const loopMajor = 7

// FlushVolumes writes out what the kernel still holds for a sandbox's loop
// devices. Until then their files, which a snapshot copies, lack the latest writes.
func FlushVolumes(sandbox process.Record) error {
	pid, err := sandbox.PID()
	if err != nil || pid == 0 {
		return err
	}
	table, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", pid))
	if err != nil {
		return err
	}
	defer table.Close()
	mounts, err := mountinfo.GetMountsFromReader(table, nil)
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		var flush func(fd int) error
		switch {
		case mount.Major == loopMajor && mount.Root == "/" && mount.Mountpoint != "/":
			flush = unix.Syncfs
		case mount.FSType == "tmpfs" && strings.HasPrefix(mount.Root, "/loop") && !strings.HasPrefix(mount.Mountpoint, "/dev/"):
			flush = unix.Fsync // A block volume is its device, bound from /dev.
		default:
			continue
		}
		if err := withFile(fmt.Sprintf("/proc/%d/root", pid), func(root int) error { return flushMount(root, mount, flush) }); err != nil {
			return &fs.PathError{Op: "flush the volume at", Path: mount.Mountpoint, Err: err}
		}
	}
	return nil
}

func flushMount(root int, mount *mountinfo.Info, flush func(fd int) error) error {
	fd, err := unix.Openat2(root, mount.Mountpoint, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENXIO) {
		return nil // It has been unmounted, which flushed it.
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	return flush(fd)
}

func withFile(path string, use func(fd int) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(int(file.Fd()))
}
