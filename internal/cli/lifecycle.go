package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newStartCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start a stopped cluster, also after a reboot or a crash",
		Args:  noArgs,
	}
	timeout, trace := addTimeoutFlag(cmd), addTraceFlag(cmd)
	cmd.RunE = app.withOpened(cluster.OpenEvenPaused, func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		began := time.Now()
		if err := c.Trace(cmd.Context(), *trace, func() error { return c.Start(cmd.Context(), *timeout) }); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Started cluster %q in %.1fs.\n", app.name, time.Since(began).Seconds())
		return nil
	})
	return cmd
}

func newStopCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Stop a cluster and keep its data",
		Long: `Stop a cluster. Its objects, images, volumes, addresses and ports are kept for start.
Each pod gets its whole grace period. A cluster made with --rm is deleted.`,
		Args: noArgs,
	}
	timeout := addGraceFlag(cmd)
	cmd.RunE = app.withOpened(cluster.OpenEvenPaused, func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		if err := c.Stop(cmd.Context(), *timeout); err != nil {
			return err
		}
		outcome := "Stopped cluster %q.\n"
		if c.Spec.RemoveOnStop {
			outcome = "Stopped cluster %q, and deleted it.\n"
		}
		fmt.Fprintf(cmd.OutOrStdout(), outcome, app.name)
		return nil
	})
	return cmd
}

func newDeleteCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete",
		Aliases: []string{"rm"},
		Short:   "Delete a cluster with all its data",
		Long: `Delete a cluster in any state, with its volumes, its backups and its kubeconfig entries.
A detached cluster runs on, and only this computer forgets it.
Mounted host folders are not touched. A cluster that does not exist is no error.`,
		Args: noArgs,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before volumes and backups are deleted")
	timeout := addTimeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		existed, err := cluster.Delete(cmd.Context(), app.folder(), *timeout, reporter(cmd), confirmLoss(cmd, *yes, fmt.Sprintf("These go with cluster %q", app.name)))
		switch {
		case err != nil:
			return err
		case existed:
			fmt.Fprintf(cmd.OutOrStdout(), "Deleted cluster %q.\n", app.name)
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "There is no cluster named %q.\n", app.name)
		}
		return nil
	}
	return cmd
}

// confirmLoss lists the volumes that are about to go, and on a terminal asks first.
func confirmLoss(cmd *cobra.Command, yes bool, heading string) cluster.Confirm {
	return func(volumes []string) error {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s:\n  %s\n", heading, strings.Join(volumes, "\n  "))
		if yes || !term.IsTerminal(int(os.Stdin.Fd())) || confirm(cmd, "Delete them?") {
			return nil
		}
		return errors.New("nothing was deleted")
	}
}

func confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}
