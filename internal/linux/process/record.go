// Package process keeps programs running, and finds them again after their
// supervisor has crashed. It is linked into init, so it stays small.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Record locates what is known about one program.
//
// A running program holds a POSIX lock on its lock file. The kernel reports the
// holder's pid in the asker's PID namespace and drops the lock at exit, so a
// reused pid is never mistaken for the program.
type Record struct {
	Name    string `json:"name"`
	RunDir  string `json:"runDir"`
	LogFile string `json:"logFile"`
}

// lockVariable tells a program which lock file to claim.
const lockVariable = "RAFTUP_LOCK_FILE"

func (r Record) lockFile() string { return filepath.Join(r.RunDir, r.Name+".lock") }

// ClaimVariable is the environment entry with which Claim finds this record.
func (r Record) ClaimVariable() string { return lockVariable + "=" + r.lockFile() }

// Claim marks this process as the program that its supervisor started, until
// it exits. It does nothing in a process that has no supervisor.
func Claim() error { return claim(unix.O_CLOEXEC) }

// BecomeFlag, before a command line, has init call Become.
const BecomeFlag = "--become"

// Become is Claim for a program that knows nothing of it. It replaces this process, whose lock it inherits.
func Become(command []string) error {
	if err := claim(0); err != nil {
		return err
	}
	return &fs.PathError{Op: "run", Path: command[0], Err: unix.Exec(command[0], command, os.Environ())}
}

func claim(flags int) error {
	path := os.Getenv(lockVariable)
	if path == "" {
		return nil
	}
	if err := os.Unsetenv(lockVariable); err != nil {
		return err
	}
	// A bare descriptor, since the collector would close an os.File.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|flags, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return fmt.Errorf("another process holds %s: %w", path, err)
	}
	return os.Chtimes(path, time.Time{}, time.Now())
}

// ErrHidden reports a program that runs in a PID namespace that this process cannot see.
var ErrHidden = errors.New("it runs in another PID namespace: run raftup where the cluster was started")

// PID returns the program's pid, or 0 if it is not running.
// The program itself must not call it: closing the file would drop its lock.
func (r Record) PID() (int, error) {
	file, err := os.Open(r.lockFile())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	switch err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); {
	case err != nil:
		return 0, &fs.PathError{Op: "test the lock on", Path: file.Name(), Err: err}
	case lock.Type == unix.F_UNLCK:
		return 0, nil
	case lock.Pid <= 0:
		return 0, fmt.Errorf("%s: %w", r.Name, ErrHidden)
	}
	return int(lock.Pid), nil
}

// Running reports whether the program runs.
func (r Record) Running() bool {
	pid, err := r.PID()
	return pid != 0 || errors.Is(err, ErrHidden)
}

// Started returns when the program last started, or zero if it never did.
func (r Record) Started() time.Time {
	info, err := os.Stat(r.lockFile())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
