package cli

import (
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newNodeShellCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "shell NODE [-- COMMAND...]",
		Short:   "Open a shell in a node, or run a command there",
		Long:    "Open a shell in a node, or run a command there and exit with its status. A sandbox has the host's programs, read-only. A machine is reached over SSH.",
		Example: "  raftup node shell worker-1 -- nft list ruleset",
		Args:    needsNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := app.runShell(cmd, args[0], args[1:])
			if err != nil || status == 0 {
				return err
			}
			return exitCode(status)
		},
	}
}

func (a *app) runShell(cmd *cobra.Command, node string, command []string) (int, error) {
	machine := a.machine(node)
	if machine == nil {
		return cluster.RunShell(cmd.Context(), a.folder(), node, command)
	}
	client, _, err := new(sshFlags).resolve(cmd)
	if err != nil {
		return 0, err
	}
	return client.Shell(cmd.Context(), machine.SSH, command)
}

// machine is nil unless the cluster has an enrolled machine of that name.
func (a *app) machine(name string) *spec.Machine {
	if stored, err := a.folder().Load(); err == nil {
		return stored.Machine(name)
	}
	return nil
}
