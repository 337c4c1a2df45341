package main

import (
	"errors"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sys/unix"
)

// takeOwnKeyring gives this thread, and so the container's process, a session keyring that no other has.
// runc would charge each to the user, who may have only 200. So this one is made in the name of one of their subordinate ids.
func takeOwnKeyring() error {
	runtime.LockOSThread()
	setRealUID := func(uid int) error {
		const unchanged = ^uintptr(0)
		if _, _, errno := unix.RawSyscall(unix.SYS_SETREUID, uintptr(uid), unchanged, 0); errno != 0 {
			return errno
		}
		return nil
	}
	if err := setRealUID(1 + rand.IntN(65535)); err != nil {
		return err
	}
	_, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	// A kernel without keyrings, or a filter that forbids them, leaves nothing to share.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		err = nil
	}
	return errors.Join(err, setRealUID(0))
}
