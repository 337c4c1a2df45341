package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"raftup.dev/raftup/internal/linux/process"
)

// relay runs its arguments, and writes their exit status to descriptor 3. It outlasts the signals that a terminal sends them.
const relay = `trap : INT QUIT HUP; exec 4>&2 2>/dev/null; (exec "$@" 2>&4 3>&- 4>&-); echo $? >&3`

// Visit runs a command in a sandbox to its end, and returns its exit status as a shell would.
// When ctx ends, the command gets a hang-up. Its extra files begin at descriptor 5.
// This process can wait for no child afterwards.
//
// A sandbox cannot end until each of its processes has been reaped, which a suspended
// parent never does. So the kernel is left to reap the child, and a shell relays the status.
func Visit(ctx context.Context, init process.Record, cmd *exec.Cmd) (status int, err error) {
	statuses, sender, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer statuses.Close()
	cmd.Path, cmd.Args, cmd.ExtraFiles = "/bin/sh", append([]string{"sh", "-c", relay, "sh"}, cmd.Args...), append([]*os.File{sender, nil}, cmd.ExtraFiles...)
	err = Enter(init, cmd)
	if sender.Close(); err != nil {
		return 0, err
	}
	// The terminal sends Ctrl-C to the command itself.
	signal.Ignore(syscall.SIGCHLD, os.Interrupt)
	defer context.AfterFunc(ctx, func() {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", cmd.Process.Pid))
		child := cmd.Process.Pid
		_, _ = fmt.Sscan(string(children), &child) // Without one, the relay has not got that far.
		_ = syscall.Kill(child, syscall.SIGHUP)
	})()
	if _, err := fmt.Fscan(statuses, &status); err != nil {
		return 128 + int(syscall.SIGKILL), nil // The sandbox has ended.
	}
	return status, nil
}
