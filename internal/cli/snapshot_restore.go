package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newSnapshotRestoreCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore SNAPSHOT",
		Short: "Put a cluster back to a snapshot, and discard what it holds now",
		Long: `Put a cluster back to a stored snapshot, a file, or - for standard input, and wait for its workloads.
Its objects, nodes, images and volumes are replaced. It keeps its name, ports, mounts, keys and kubeconfig.
If that fails, the cluster stays as it was.`,
		Example: "  raftup snapshot restore seeded",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one snapshot: see `raftup snapshot list`")
			} else if args[0] == "-" && term.IsTerminal(int(os.Stdin.Fd())) {
				return errors.New("- reads a snapshot file from standard input: redirect one to it")
			}
			return nil
		},
		ValidArgsFunction: app.completeSnapshots(cobra.ShellCompDirectiveDefault),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before the volumes' present data is discarded")
	timeout := addTimeoutFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
		began := time.Now()
		confirm := confirmLoss(cmd, *yes, fmt.Sprintf("These volumes of cluster %q make way for the snapshot's", app.name))
		if err := c.RestoreSnapshot(cmd.Context(), cluster.Source{Name: args[0], Stdin: cmd.InOrStdin()}, *timeout, confirm); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Restored cluster %q in %.1fs.\n", app.name, time.Since(began).Seconds())
		return nil
	})
	return cmd
}
