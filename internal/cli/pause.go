package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newPauseCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Freeze a cluster, so that it uses no CPU",
		Long: `Freeze all of a cluster's processes, and close its ports. It keeps its memory, and uses no CPU.
Resume has it serving again at once, and no pod restarts.`,
		Args: noArgs,
	}
	timeout := addTimeoutFlag(cmd)
	cmd.RunE = app.withOpened(cluster.OpenEvenPaused, func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		if err := c.Pause(cmd.Context(), *timeout); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Paused cluster %q.\n", app.name)
		return nil
	})
	return cmd
}

func newResumeCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "resume", Aliases: []string{"unpause"}, Short: "Let a paused cluster run again", Args: noArgs}
	timeout := addTimeoutFlag(cmd)
	cmd.RunE = app.withOpened(cluster.OpenEvenPaused, func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		began := time.Now()
		if err := c.Resume(cmd.Context(), *timeout); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Resumed cluster %q in %.1fs.\n", app.name, time.Since(began).Seconds())
		return nil
	})
	return cmd
}
