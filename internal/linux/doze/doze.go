// Package doze keeps an idle daemon to one of Go's processors. With more, each timer that fires
// also wakes a thread to look for other work, which is a third of an idle cluster's CPU time.
package doze

import (
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A daemon is busy if it uses a slice of CPU time within busyWithin.
	slice      = 20 * time.Millisecond
	busyWithin = 100 * time.Millisecond
	// idleAfter is how long it must not have been busy.
	idleAfter = 5 * time.Second
)

// WhenIdle acts only in a sandbox: on a machine, a thread that waits for a slow disk must not hold up etcd's heartbeats.
// It steps aside if GOMAXPROCS is set. The caller must never replace itself with another program, which would inherit the timer.
func WhenIdle() {
	if os.Getenv("container") != "raftup" || os.Getenv("GOMAXPROCS") != "" {
		return
	}
	// The kernel signals each slice that the process has used, so nothing has to poll.
	slices := make(chan os.Signal, 1)
	signal.Notify(slices, unix.SIGVTALRM)
	if _, err := unix.Setitimer(unix.ItimerVirtual, unix.MakeItimerval(slice, slice)); err == nil {
		go follow(slices, func() { runtime.GOMAXPROCS(1) }, runtime.SetDefaultGOMAXPROCS)
	}
}

func follow(slices <-chan os.Signal, doze, wake func()) {
	idle, last := time.NewTimer(idleAfter), time.Now()
	for {
		select {
		case <-idle.C:
			doze()
		case _, open := <-slices:
			if !open {
				return
			} else if time.Since(last) < busyWithin && !idle.Reset(idleAfter) {
				wake()
			}
			last = time.Now()
		}
	}
}
