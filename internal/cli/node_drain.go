package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newNodeDrainCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NODE...",
		Short: "Take nodes out of service in Kubernetes and Slurm",
		Long: `Cordon a node, drain it in Slurm too, wait for its running jobs, and then evict its pods.
Disruption budgets are honoured. A drain reason that somebody else has set in Slurm is left alone.`,
		Args: needsNode,
	}
	force := cmd.Flags().Bool("force", false, "also end pods that have no controller, and go on if Slurm cannot be asked")
	timeout := addTimeoutFlag(cmd)
	cmd.RunE = app.maintainEach("Drained", func(cmd *cobra.Command, node cluster.Maintenance) error {
		return node.Drain(cmd.Context(), *force, *timeout)
	})
	return cmd
}

func newNodeResumeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "resume NODE...",
		Short: "Undo what node drain did, and nothing else",
		Args:  needsNode,
		RunE:  app.maintainEach("Resumed", func(cmd *cobra.Command, node cluster.Maintenance) error { return node.Resume(cmd.Context()) }),
	}
}

// maintainEach finds every node before it touches any.
func (a *app) maintainEach(done string, run func(*cobra.Command, cluster.Maintenance) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, names []string) (err error) {
		nodes, report := make([]cluster.Maintenance, len(names)), reporter(cmd)
		for i, name := range names {
			if nodes[i], err = cluster.Maintain(a.folder(), name, report); err != nil {
				return err
			}
		}
		for i, node := range nodes {
			if err := run(cmd, node); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", done, names[i])
		}
		return nil
	}
}
