package cli

import (
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newNodeShellCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "shell NODE [-- COMMAND...]",
		Short:   "Open a shell in a node, or run a command there",
		Long:    "Open a shell in a node, or run a command there and exit with its status. A node has the host's programs, read-only.",
		Example: "  raftup node shell worker-1 -- nft list ruleset",
		Args:    needsNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := cluster.RunShell(cmd.Context(), app.folder(), args[0], args[1:])
			if err != nil || status == 0 {
				return err
			}
			return exitCode(status)
		},
	}
}
