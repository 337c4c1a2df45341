package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/sysctl"
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func mountProc() error { return mount("proc", "/proc", "proc", inert, "") }

// pickUpKernel makes the node's proc and sysfs while the host's can still be seen. In a user namespace, the kernel insists on that.
func pickUpKernel() (trees []tree, err error) {
	const inert = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC
	for _, m := range []struct {
		target, filesystem string
		attributes         int
	}{
		{"/proc", "proc", inert},
		{"/sys", "sysfs", inert | unix.MOUNT_ATTR_RDONLY},
		// In a user namespace, a pod may mount proc only if the node has one with nothing bound over it.
		{"/run/unmasked/proc", "proc", inert},
	} {
		file, err := newMount(m.filesystem, m.attributes)
		if err != nil {
			return nil, &fs.PathError{Op: "mount", Path: m.target, Err: err}
		}
		trees = append(trees, tree{Bind{Source: m.filesystem, Target: m.target}, file})
	}
	return trees, nil
}

func newMount(filesystem string, attributes int) (*os.File, error) {
	context, err := unix.Fsopen(filesystem, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	if err := errors.Join(unix.FsconfigSetString(context, "source", filesystem), unix.FsconfigCreate(context)); err != nil {
		return nil, err
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
	return os.NewFile(uintptr(fd), filesystem), err
}

func mountMemoryFilesystems() error {
	for _, m := range []struct {
		target, filesystem string
		flags              uintptr
		options            string
	}{
		{"/run", "tmpfs", unix.MS_NOSUID, "mode=755"},
		{"/tmp", "tmpfs", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"},
		{"/dev", "tmpfs", unix.MS_NOSUID, "mode=755"},
		{"/dev/pts", "devpts", unix.MS_NOSUID | unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"},
		{"/dev/shm", "tmpfs", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"},
		{"/dev/mqueue", "mqueue", inert, ""},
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
