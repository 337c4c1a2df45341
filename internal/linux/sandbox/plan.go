// Package sandbox runs a program under a tiny init in namespaces of its own:
// the keeper in a cluster's, and the agent in a node's. It is linked into
// init, so it stays small.
package sandbox

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/process"
)

// Plan tells init what to set up and run.
type Plan struct {
	// Node is nil for a cluster's init, which keeps the host's files.
	Node *Node `json:"node"`
	// Shared are the host folders in which a cluster's mounts reach the host. None lies inside another.
	Shared []string `json:"shared"`
	// Child is restarted whenever it ends. It works in init's own folder.
	Child   process.Record `json:"child"`
	Command []string       `json:"command"`
}

// Node describes the machine that a sandbox stands in for.
type Node struct {
	Hostname string `json:"hostname"`
	// Root is the host folder that becomes the node's root.
	Root string `json:"root"`
	// Binds are mounted in order, after the host's programs.
	Binds []Bind `json:"binds"`
	// MilliCPUs caps the node's pods, unless it is 0.
	MilliCPUs int64 `json:"milliCPUs"`
}

// Bind shows a host file or folder inside a node.
type Bind struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly"`
	// Shared lets what is mounted below the target appear below the source too.
	Shared bool `json:"shared"`
}

// Start starts init as the recorded program, calls place with its pid, and
// only then hands over the plan. So init does nothing outside its cgroup, and
// ends by itself if the caller dies in between.
func Start(record process.Record, init *exec.Cmd, plan Plan, place func(pid int) error) error {
	init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	if plan.Node != nil {
		init.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC
	}
	input, err := init.StdinPipe()
	if err != nil {
		return err
	}
	defer input.Close()
	if err := record.Start(init); err != nil {
		return fmt.Errorf("start init: %w", err)
	}
	if err = place(init.Process.Pid); err == nil {
		err = json.NewEncoder(input).Encode(plan)
	}
	if err != nil {
		_ = init.Process.Kill()
		_ = init.Wait()
		return err
	}
	// Until init holds its lock, nobody could find it to stop it.
	for !record.Running() && !hasEnded(init.Process.Pid) {
		time.Sleep(time.Millisecond)
	}
	return nil
}

// hasEnded leaves the child for its Wait.
func hasEnded(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil || info.Signo != 0
}
