package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/thread"
)

// Outdated reports whether a running sandbox shows something else at the target than the host now has at the source.
// That is so once the source has been removed and made again.
func (b Bind) Outdated(init process.Record) bool {
	pid, _ := init.PID()
	root, err := os.Open(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return false // It has stopped.
	}
	defer root.Close()
	var source, target unix.Stat_t
	fd, err := unix.Openat2(int(root.Fd()), b.Target, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err == nil {
		err = errors.Join(unix.Fstat(fd, &target), unix.Close(fd), unix.Stat(b.Source, &source))
	}
	return err != nil || source.Dev != target.Dev || source.Ino != target.Ino
}

// Remount takes mounts out of a running sandbox, and then puts others in. Pods that run keep what they have.
func Remount(init process.Record, remove []string, add []Bind) error {
	handle, err := init.Open()
	if err != nil {
		return err
	}
	defer handle.Close()
	trees, err := pickUp(add)
	if err != nil {
		return err
	}
	return thread.Run(func() error {
		if err := handle.Control(func(pidfd int) error {
			return errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(pidfd, unix.CLONE_NEWNS))
		}); err != nil {
			return fmt.Errorf("enter %s: %w", init.Name, err)
		}
		for _, target := range remove {
			if err := detach(target); err != nil {
				return fmt.Errorf("unmount %s: %w", target, err)
			}
		}
		return putDown(trees)
	})
}

func detach(target string) error {
	// As a shared mount, it would take the mounts inside it from the host too.
	err := unix.Mount("", target, "", unix.MS_REC|unix.MS_SLAVE, "")
	if err == nil {
		err = unix.Unmount(target, unix.MNT_DETACH)
	}
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil // Nothing is mounted there.
}
