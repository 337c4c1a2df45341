package process

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// Start starts a command as the recorded program. It writes straight to its
// log and has its own session, so that it outlives the caller.
func (r Record) Start(cmd *exec.Cmd) error {
	log, err := r.openLog()
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(cmd.Environ(), r.ClaimVariable())
	cmd.Dir = cmp.Or(cmd.Dir, "/")
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setsid = true
	return cmd.Start()
}

// Supervise keeps the program running until ctx ends, and leaves it running
// then. It adopts a process that an earlier supervisor started.
func (r Record) Supervise(ctx context.Context, start func() (*exec.Cmd, error)) {
	backoff := NewBackoff(r)
	for ctx.Err() == nil {
		began := time.Now()
		err := r.runOnce(ctx, start)
		if ctx.Err() != nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Crashed(err.Error(), time.Since(began))):
		}
	}
}

// runOnce returns why the program ended.
func (r Record) runOnce(ctx context.Context, start func() (*exec.Cmd, error)) error {
	if adopted, err := r.Open(); err == nil {
		defer adopted.Close()
		if err := adopted.Wait(ctx); err != nil {
			return err
		}
		return errors.New("exit status unknown")
	}
	cmd, err := start()
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-ended:
		if err == nil {
			return errors.New("exit status 0")
		}
		return err
	}
}
