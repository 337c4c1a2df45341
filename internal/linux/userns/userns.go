// Package userns lets an ordinary user be root of a namespace whose other ids are that user's subordinate ones.
package userns

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// variable holds the user's UID:GID, which the namespace hides.
const variable = "RAFTUP_USER_NAMESPACE"

// Account is a user as the host knows them.
type Account struct{ UID, GID int }

// Self returns whose process this is.
func Self() Account {
	self := Account{os.Geteuid(), os.Getegid()}
	var outer Account
	if _, err := fmt.Sscanf(os.Getenv(variable), "%d:%d", &outer.UID, &outer.GID); err == nil && self.UID == 0 {
		return outer
	}
	return self
}

// Unprivileged reports whether this process is an ordinary user's, inside the namespace or not.
func Unprivileged() bool { return Self().UID != 0 }

// Inside reports whether this process is root only of an ordinary user's namespace.
func Inside() bool { return Unprivileged() && os.Geteuid() == 0 }

// Of opens the namespace of a process.
func Of(pid int) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/ns/user", pid)) }

// Restart runs this command again in a namespace, as the same process. It returns only on failure.
// A process with threads cannot join a user namespace, so nsenter does that in between.
func Restart(namespace *os.File) error {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return fmt.Errorf("install the util-linux package: %w", err)
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	// The copy is not closed at exec.
	inherited, err := syscall.Dup(int(namespace.Fd()))
	if err != nil {
		return err
	}
	self := Self()
	args := []string{"nsenter", fmt.Sprint("--user=/proc/self/fd/", inherited), "--preserve-credentials", "--", executable}
	return syscall.Exec(nsenter, append(args, os.Args[1:]...), append(unmarked(), fmt.Sprintf("%s=%d:%d", variable, self.UID, self.GID)))
}

// ShowAccount has a program that is started from inside see the user's own ids. Keyrings and D-Bus go by those.
func ShowAccount(cmd *exec.Cmd) {
	if !Inside() {
		return
	}
	self := Self()
	cmd.Env = unmarked()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: self.UID, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: self.GID, HostID: 0, Size: 1}},
	}
}

func unmarked() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
}
