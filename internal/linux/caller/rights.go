package caller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/thread"
	"raftup.dev/raftup/internal/linux/userns"
)

// Do runs work with the user's access to files; what it creates is theirs.
// The rights hold for one thread, so work must not hand file access to other
// goroutines. Files that it opens stay usable afterwards.
func (u User) Do(work func() error) error {
	if u.isSelf() {
		return work()
	}
	return thread.Run(func() error {
		groups, err := os.Getgroups()
		if err != nil {
			return err
		}
		if err = setThreadRights(u); err == nil {
			err = work()
		}
		if setThreadRights(User{UID: os.Geteuid(), GID: os.Getegid(), Groups: groups}) == nil {
			runtime.UnlockOSThread()
		}
		return err
	})
}

// Command prepares a program to run as the user, with their PATH and settings.
func (u User) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if u.isSelf() {
		cmd := exec.CommandContext(ctx, name, args...)
		userns.ShowAccount(cmd)
		return cmd
	}
	cmd := exec.CommandContext(ctx, u.find(name), args...)
	credential := &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
	for _, group := range u.Groups {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	cmd.Env = u.settings()
	return cmd
}

// Own gives the user a file that this process has made.
func (u User) Own(path string) error {
	if u.isSelf() {
		return nil
	}
	return os.Chown(path, u.UID, u.GID)
}

func (u User) isSelf() bool { return u.UID == userns.Self().UID }

// setThreadRights uses the calls of package unix that change only the calling
// thread. The kernel drops root's file capabilities along with the fsuid.
func setThreadRights(u User) error {
	if err := unix.Setgroups(u.Groups); err != nil {
		return fmt.Errorf("act as user %d: %w", u.UID, err)
	}
	// These calls report no failure, only the previous value.
	_, _ = unix.SetfsgidRetGid(u.GID)
	_, _ = unix.SetfsuidRetUid(u.UID)
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	if uid != u.UID || gid != u.GID {
		return fmt.Errorf("act as user %d: %w", u.UID, unix.EPERM)
	}
	return nil
}

// RequireRoot fails unless this process is root.
func RequireRoot() error {
	if userns.Unprivileged() {
		return errors.New("this command needs root: run it with sudo")
	}
	return nil
}
