package sandbox

import (
	"fmt"
	"os/exec"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/thread"
)

// Enter starts a command inside the running sandbox whose init is given.
func Enter(init process.Record, cmd *exec.Cmd) error {
	handle, err := init.Open()
	if err != nil {
		return err
	}
	defer handle.Close()
	return thread.Run(func() error {
		return handle.Control(func(pidfd int) error {
			// Threads share their root folder, which rules out a mount namespace for just one.
			if err := unix.Unshare(unix.CLONE_FS); err != nil {
				return err
			}
			const all = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP
			if err := unix.Setns(pidfd, all); err != nil {
				return fmt.Errorf("enter %s: %w", init.Name, err)
			}
			return cmd.Start()
		})
	})
}
