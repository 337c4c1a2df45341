package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/process"
)

// Init is the main function of pid 1, and must run on the main thread. When it
// returns, the kernel ends every other process of the namespace.
func Init() error {
	if os.Getpid() != 1 {
		return errors.New("this program is started by raftup, as pid 1 of a new namespace")
	}
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	if err := process.Claim(); err != nil {
		return err
	}
	var plan Plan
	if err := json.NewDecoder(os.Stdin).Decode(&plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	unix.Umask(0o022)
	if err := plan.setUp(); err != nil {
		return err
	}
	keepChild(plan, terminate)
	return nil
}

func (p Plan) setUp() error {
	var binds []Bind
	for _, folder := range p.Shared {
		binds = append(binds, Bind{Source: folder, Target: folder, Shared: true})
	}
	if p.Node != nil {
		binds = p.Node.Binds
	}
	// A mount can be shared only with what it was copied from, so this comes first.
	trees, err := pickUp(binds)
	if err != nil {
		return err
	}
	// As a slave, the namespace sees the host's later mounts and unmounts, and sends none back.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	if p.Node != nil {
		return p.Node.setUp(trees)
	}
	return errors.Join(mountProc(), putDown(trees))
}

// keepChild restarts the child, and reaps every orphan, until init is terminated.
func keepChild(plan Plan, terminate <-chan os.Signal) {
	var (
		child    *os.Process
		began    time.Time
		backoff  = process.NewBackoff(plan.Child)
		restart  = time.After(0)
		shutdown <-chan time.Time
		remind   <-chan time.Time
		recheck  <-chan time.Time
		ended    = make(chan os.Signal, 1)
		answered = make(chan os.Signal, 1)
	)
	signal.Notify(ended, syscall.SIGCHLD)
	signal.Notify(answered, stillStopping)
	for {
		select {
		case <-restart:
			cmd := exec.Command(plan.Command[0], plan.Command[1:]...)
			cmd.Dir = "."
			if err := plan.Child.Start(cmd); err != nil {
				restart = time.After(backoff.Crashed(err.Error(), 0))
			}
			child, began = cmd.Process, time.Now()
		case <-ended:
			status, childEnded := reap(child)
			if !childEnded {
				if recheck == nil && suspended(child) {
					recheck = time.After(silenceLimit)
				}
				continue
			} else if shutdown != nil {
				return
			}
			_ = child.Release()
			child, restart = nil, time.After(backoff.Crashed(describe(status), time.Since(began)))
		case <-recheck:
			if recheck = nil; suspended(child) {
				_ = child.Kill()
			}
		case <-terminate:
			if shutdown != nil {
				continue
			}
			shutdown, remind = time.After(silenceLimit), time.Tick(200*time.Millisecond)
			if child == nil {
				// Pods may have outlived it, and it takes a child to end them.
				restart = time.After(0)
			} else {
				_ = child.Signal(PowerOff)
			}
		case <-remind:
			if child == nil {
				return
			}
			// A child that has only just started is not listening yet.
			_ = child.Signal(PowerOff)
		case <-answered:
			if shutdown != nil {
				shutdown = time.After(silenceLimit)
			}
		case <-shutdown:
			return
		}
	}
}

// suspended reports whether a signal has stopped the child, which then does its work no better than a dead one.
func suspended(child *os.Process) bool {
	var info unix.Siginfo
	return child != nil && unix.Waitid(unix.P_PID, child.Pid, &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

// reap collects every ended process, and reports whether child was among them.
func reap(child *os.Process) (childStatus unix.WaitStatus, childEnded bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if pid <= 0 {
			return childStatus, childEnded
		}
		if child != nil && pid == child.Pid {
			childStatus, childEnded = status, true
		}
	}
}

func describe(status unix.WaitStatus) string {
	if status.Signaled() {
		return "signal: " + status.Signal().String()
	}
	return fmt.Sprintf("exit status %d", status.ExitStatus())
}
