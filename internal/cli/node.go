package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll"
)

func newNodeCommand(app *app) *cobra.Command {
	onNodes := []*cobra.Command{
		newNodeRemoveCommand(app), newNodeStopCommand(app), newNodeStartCommand(app), newNodeShellCommand(app), newNodeLogsCommand(app), newNodePsCommand(app),
		newNodeDrainCommand(app), newNodeResumeCommand(app),
	}
	for _, cmd := range onNodes {
		cmd.ValidArgsFunction = app.completeNodes
	}
	return newGroup("node", "Add, remove, drain, stop and look into nodes", append(onNodes, newNodeAddCommand(app))...)
}

func (a *app) completeNodes(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	if a.resolve(cmd) == nil {
		if cluster, err := a.folder().Load(); err == nil {
			return spec.Names(cluster.Members()), cobra.ShellCompDirectiveNoFileComp
		}
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func needsNode(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a node, as in `%s worker-1`: `raftup status` lists them", cmd.CommandPath())
	}
	return nil
}

func newNodeAddCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add",
		Short:   "Add workers to a running cluster, and print their names",
		Example: "  raftup node add --count 2 --memory 1Gi --label disk=ssd --taint dedicated=db:NoSchedule",
		Args:    noArgs,
	}
	count := cmd.Flags().Int("count", 1, "add `N` workers")
	flags := addNodeFlags(cmd)
	timeout := addTimeoutFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		settings, err := flags.Settings()
		if err != nil {
			return err
		}
		names, err := c.AddNodes(cmd.Context(), *count, settings, *timeout)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), strings.Join(names, "\n"))
		return nil
	})
	return cmd
}

func newNodeRemoveCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NODE...",
		Aliases: []string{"rm"},
		Short:   "Cordon, drain and delete sandboxes",
		Args:    needsNode,
	}
	force := cmd.Flags().Bool("force", false, "lose the node's volumes, and ignore disruption budgets")
	timeout := addRemovalFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, names []string) error {
		if err := c.RemoveNodes(cmd.Context(), names, *force, *timeout); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Removed %s.\n", strings.Join(names, ", "))
		return nil
	})
	return cmd
}

func newNodeStopCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "stop NODE...", Short: "Shut nodes down without draining them, as in a failure", Args: needsNode}
	return app.switchNodes(cmd, addGraceFlag(cmd), (*cluster.Cluster).StopNodes, "stop", "Stopped")
}

func newNodeStartCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "start NODE...", Short: "Start stopped nodes, and wait until they are Ready", Args: needsNode}
	return app.switchNodes(cmd, addTimeoutFlag(cmd), (*cluster.Cluster).StartNodes, "start", "Started")
}

// nodeSwitch stops or starts the named nodes.
type nodeSwitch func(*cluster.Cluster, context.Context, []string, time.Duration) error

// switchNodes runs `raftup machine VERB` over SSH for those that are machines.
func (a *app) switchNodes(cmd *cobra.Command, timeout *time.Duration, run nodeSwitch, verb, done string) *cobra.Command {
	login := addLoginFlags(cmd)
	cmd.RunE = a.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, names []string) error {
		sandboxes := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return c.Spec.Machine(name) != nil })
		if len(sandboxes) > 0 {
			if err := run(c, cmd.Context(), sandboxes, *timeout); err != nil {
				return err
			}
		}
		client, _, err := login.resolve(cmd)
		for _, name := range names {
			if machine := c.Spec.Machine(name); machine != nil && err == nil {
				err = enroll.Switch(cmd.Context(), c, client, *machine, verb, *timeout)
			}
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", done, strings.Join(names, ", "))
		return nil
	})
	return cmd
}
