package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Handle refers to one process, even after its pid is reused.
type Handle struct {
	PID   int
	pidfd *os.File
}

// ErrNotRunning reports that a program has no process.
var ErrNotRunning = errors.New("not running")

// Open returns a handle on the running program.
func (r Record) Open() (*Handle, error) {
	for {
		pid, err := r.PID()
		if err != nil {
			return nil, err
		} else if pid == 0 {
			return nil, fmt.Errorf("%s is %w", r.Name, ErrNotRunning)
		}
		fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
		if errors.Is(err, unix.ESRCH) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("open %s (pid %d): %w", r.Name, pid, err)
		}
		handle := &Handle{PID: pid, pidfd: os.NewFile(uintptr(fd), r.Name)}
		// The pid could have changed hands before it was opened.
		if again, _ := r.PID(); again == pid {
			return handle, nil
		}
		handle.Close()
	}
}

// Close releases the handle.
func (h *Handle) Close() error { return h.pidfd.Close() }

// Control calls use with the process's pidfd.
func (h *Handle) Control(use func(pidfd int) error) error {
	raw, err := h.pidfd.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// Signal sends a signal. A process that has ended is no error.
func (h *Handle) Signal(signal syscall.Signal) error {
	err := h.Control(func(pidfd int) error { return unix.PidfdSendSignal(pidfd, signal, nil, 0) })
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

// Wait returns when the process has ended.
func (h *Handle) Wait(ctx context.Context) error {
	raw, err := h.pidfd.SyscallConn()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = h.pidfd.SetReadDeadline(time.Now()) })()
	err = raw.Read(func(fd uintptr) bool {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Stop signals the program, if it runs, and waits until it has ended.
func (r Record) Stop(ctx context.Context, signal syscall.Signal) error {
	handle, err := r.Open()
	if errors.Is(err, ErrNotRunning) {
		return nil
	} else if err != nil {
		return err
	}
	defer handle.Close()
	if err := handle.Signal(signal); err != nil {
		return fmt.Errorf("signal %s: %w", r.Name, err)
	}
	return handle.Wait(ctx)
}
