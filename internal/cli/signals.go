package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// notifyEnd catches the signals that ask a command to end. Under nohup, a hang-up is none.
func notifyEnd() chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
		// A closing terminal sends it more than once, so it stays caught.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	return signals
}

func awaitInterrupt(signals chan os.Signal, cancel context.CancelCauseFunc) {
	<-signals
	signal.Stop(signals) // A second Ctrl-C ends the clean-up too.
	cancel(errInterrupted)
}

// outlastClosedPipes makes a write to a closed pipe fail, where it would end the process halfway through a change.
// Ignoring the signal would do so too, but every program that this one starts would inherit that.
func outlastClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
