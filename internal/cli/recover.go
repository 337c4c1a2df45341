package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newRecoverCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover [NODE]",
		Short: "Bring a cluster back from one control plane, when etcd has lost its quorum for good",
		Long: "Bring a cluster back from one control plane, when etcd has lost its quorum for good. The other control planes set their data aside and join it afresh, " +
			"now or when they return. The last writes are lost if the survivor had not yet applied them, so bring the others back instead if you can.",
		Args: cobra.MaximumNArgs(1),
	}
	yes, timeout := cmd.Flags().BoolP("yes", "y", false, "do not ask"), addTimeoutFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		began := time.Now()
		if err := c.RecoverQuorum(cmd.Context(), cmd.Flags().Arg(0), *timeout, func(survivor string) error {
			cmd.PrintErrf("Cluster %q goes on from the data of %s, and loses any write that it had not yet applied.\n", app.name, survivor)
			return consent(cmd, *yes, "Recover it?")
		}); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Recovered cluster %q in %.1fs.\n", app.name, time.Since(began).Seconds())
		return nil
	})
	return cmd
}
