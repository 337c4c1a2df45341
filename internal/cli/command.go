package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/cluster"
)

// reporter is for a command that changes something, and so must finish even if nobody reads its progress.
func reporter(cmd *cobra.Command) *progress.Reporter {
	outlastClosedPipes()
	return progress.New(cmd.ErrOrStderr())
}

// lockWaiting names whoever a command waits for, and waits no longer than its --timeout.
func lockWaiting(cmd *cobra.Command) disk.Waiting {
	waiting := disk.Waiting{Notice: func(holder string) { cmd.PrintErrf("Waiting for another raftup command, %s ...\n", holder) }}
	if flag := cmd.Flag("timeout"); flag != nil {
		if limit, isTimeout := flag.Value.(*timeout); isTimeout {
			waiting.Limit = time.Duration(*limit)
		}
	}
	return waiting
}

type clusterCommand func(*cobra.Command, *cluster.Cluster, []string) error

// withCluster makes a command that runs with the named cluster locked.
func (a *app) withCluster(run clusterCommand) func(*cobra.Command, []string) error {
	return a.withOpened(cluster.Open, run)
}

func (a *app) withOpened(open func(context.Context, home.Cluster, *progress.Reporter) (*cluster.Cluster, error), run clusterCommand) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := open(cmd.Context(), a.folder(), reporter(cmd))
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd, c, args)
	}
}

// noArgs keeps `raftup delete other` from acting on the default cluster.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("`%s` takes no argument such as %q: name a cluster with --name", cmd.CommandPath(), args[0])
	}
	return nil
}

// newGroup returns a command that only holds others. A mistyped one is an error, not a call for help.
func newGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	group.AddCommand(commands...)
	return group
}

func addTraceFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("trace", "", "write a timeline of the start to `FILE`, for Perfetto or chrome://tracing")
}

func (a *app) completeClusters(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if a.resolve(cmd) == nil {
		folders, _ := a.places.Own.Clusters()
		for _, folder := range folders {
			names = append(names, folder.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
