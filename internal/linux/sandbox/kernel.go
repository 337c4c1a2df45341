package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/sysctl"
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func mountProc() error { return mount("proc", "/proc", "proc", inert, "") }

func mountKernelFilesystems() error {
	for _, m := range []struct {
		target, filesystem string
		flags              uintptr
		options            string
	}{
		{"/proc", "proc", inert, ""},
		{"/sys", "sysfs", inert | unix.MS_RDONLY, ""},
		{"/run", "tmpfs", unix.MS_NOSUID, "mode=755"},
		{"/tmp", "tmpfs", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"},
		{"/dev", "tmpfs", unix.MS_NOSUID, "mode=755"},
		{"/dev/pts", "devpts", unix.MS_NOSUID | unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"},
		{"/dev/shm", "tmpfs", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"},
		{"/dev/mqueue", "mqueue", inert, ""},
		// A pod with hostUsers: false may mount proc only if the node has one with nothing bound over it.
		{"/run/unmasked/proc", "proc", inert, ""},
	} {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := mount(m.filesystem, m.target, m.filesystem, m.flags, m.options); err != nil {
			return err
		}
	}
	return makeLinks([]link{
		{"/var/run", "../run"},
		{"/etc/mtab", "../proc/self/mounts"},
		{"/dev/ptmx", "pts/ptmx"},
		{"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "/proc/self/fd/0"},
		{"/dev/stdout", "/proc/self/fd/1"},
		{"/dev/stderr", "/proc/self/fd/2"},
	})
}

// protectKernelSettings leaves only the network's settings writable, which
// belong to the node's namespace. The kubelet insists on values for six
// machine-wide ones, so it is shown files that already hold them.
func protectKernelSettings() error {
	trees, err := pickUp([]Bind{
		{Source: "/proc/sys", Target: "/proc/sys", ReadOnly: true},
		{Source: "/proc/sys/net", Target: "/proc/sys/net"},
	})
	if err != nil {
		return err
	}
	if err := putDown(trees); err != nil {
		return err
	}
	for _, setting := range sysctl.ForKubelet() {
		standIn := "/run/unmasked/" + filepath.Base(setting.Path())
		if err := os.WriteFile(standIn, []byte(setting.Value+"\n"), 0o644); err != nil {
			return err
		}
		if err := mount(standIn, setting.Path(), "", unix.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

type device struct {
	path   string
	mode   uint32
	number uint64
}

func makeDevices(extra []device) error {
	const everyone, owner = unix.S_IFCHR | 0o666, unix.S_IFCHR | 0o600
	defer unix.Umask(unix.Umask(0))
	for _, device := range append([]device{
		{"/dev/null", everyone, unix.Mkdev(1, 3)},
		{"/dev/zero", everyone, unix.Mkdev(1, 5)},
		{"/dev/full", everyone, unix.Mkdev(1, 7)},
		{"/dev/random", everyone, unix.Mkdev(1, 8)},
		{"/dev/urandom", everyone, unix.Mkdev(1, 9)},
		{"/dev/kmsg", owner, unix.Mkdev(1, 11)},
		{"/dev/tty", everyone, unix.Mkdev(5, 0)},
		{"/dev/net/tun", everyone, unix.Mkdev(10, 200)},
		{"/dev/fuse", everyone, unix.Mkdev(10, 229)},
		{"/dev/loop-control", owner, unix.Mkdev(10, 237)},
	}, extra...) {
		if err := os.MkdirAll(filepath.Dir(device.path), 0o755); err != nil {
			return err
		}
		if err := unix.Mknod(device.path, device.mode, int(device.number)); err != nil {
			return &fs.PathError{Op: "mknod", Path: device.path, Err: err}
		}
	}
	return nil
}

// deviceUnder returns the block device that holds a folder, if there is one.
// On btrfs and device-mapper, the kubelet looks at it before it starts.
func deviceUnder(dir string) []device {
	dir, _ = filepath.EvalSymlinks(dir)
	mounts, _ := mountinfo.GetMounts(mountinfo.ParentsFilter(dir))
	var nearest mountinfo.Info
	for _, mount := range mounts {
		relative, err := filepath.Rel(mount.Mountpoint, dir)
		if err == nil && filepath.IsLocal(relative) && len(mount.Mountpoint) >= len(nearest.Mountpoint) {
			nearest = *mount
		}
	}
	var info unix.Stat_t
	if !strings.HasPrefix(nearest.Source, "/dev/") || unix.Stat(nearest.Source, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFBLK {
		return nil
	}
	return []device{{nearest.Source, unix.S_IFBLK, info.Rdev}}
}
