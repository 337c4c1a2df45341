package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newWriteConfigCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "write-config",
		Short: "Put a cluster's context into a kubeconfig",
		Long: `Put the context raftup-NAME, with new credentials, into a kubeconfig.
Under sudo, that is the calling user's.`,
		Args: noArgs,
	}
	var request cluster.KubeconfigRequest
	cmd.Flags().BoolVar(&request.Internal, "internal", false, "give an address for pods, and from now on let those of all your clusters reach it")
	cmd.Flags().BoolVar(&request.Use, "use", false, "make the context the current one")
	cmd.Flags().StringVar(&request.Path, "kubeconfig", "", "the `FILE`, or - to print one (default: KUBECONFIG, or ~/.kube/config)")
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		if request.Path == "-" {
			encoded, err := c.Kubeconfig(cmd.Context(), request.Internal)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(encoded)
			return err
		}
		written, err := c.WriteKubeconfig(cmd.Context(), request)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote cluster %q to %s.\n", app.name, written)
		return nil
	})
	return cmd
}
