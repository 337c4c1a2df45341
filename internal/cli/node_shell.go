package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newNodeShellCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "shell NODE [-- COMMAND...]",
		Short:   "Open a shell in a node, or run a command there",
		Long:    "Open a shell in a node, or run a command there and exit with its status. A node has the host's programs, read-only.",
		Example: "  sudo raftup node shell worker-1 -- nft list ruleset",
		Args:    needsNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			child, err := cluster.Shell(app.folder(), args[0], args[1:])
			if err != nil {
				return err
			}
			return awaitChild(cmd.Context(), child)
		},
	}
}

// awaitChild passes on a request to end, and returns the child's status as a shell would.
func awaitChild(ctx context.Context, child *exec.Cmd) error {
	// The terminal sends Ctrl-C to the child itself.
	signal.Ignore(os.Interrupt)
	defer context.AfterFunc(ctx, func() { _ = child.Process.Signal(syscall.SIGHUP) })()
	err := child.Wait()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitCode(128 + status.Signal())
	}
	return exitCode(exit.ExitCode())
}
