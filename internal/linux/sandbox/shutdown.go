package sandbox

import (
	"syscall"
	"time"
)

// PowerOff is the signal with which init asks its child to shut down, when
// init gets SIGTERM. A SIGTERM to the child itself leaves pods running.
const PowerOff = syscall.SIGPWR

const (
	// stillStopping is the child's answer while it waits for pods.
	stillStopping = syscall.SIGUSR1
	// silenceLimit is how long init waits for a child that does not answer.
	silenceLimit = 30 * time.Second
)

// ProlongShutdown keeps init waiting for this process, its child, until stop is called.
// It is for work that has a limit of its own.
func ProlongShutdown() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(silenceLimit / 6):
				_ = syscall.Kill(1, stillStopping) // Init is there as long as this process is.
			}
		}
	}()
	return func() { close(done) }
}
