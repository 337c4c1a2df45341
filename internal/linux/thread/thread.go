// Package thread runs work that changes its thread's namespaces or rights.
package thread

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Run gives work a thread of its own, which ends with it unless work calls runtime.UnlockOSThread.
// That is never the main thread, which cannot end, and which /proc shows for the whole process.
func Run(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- work()
			return
		}
		defer runtime.UnlockOSThread()
		result <- Run(work)
	}()
	return <-result
}
