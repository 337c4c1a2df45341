package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/handover"
	"raftup.dev/raftup/internal/workflow/images"
)

func newDetachCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach",
		Short: "Leave a cluster to its machines, so that this computer can be switched off",
		Long: "Leave a cluster to the machines that you have enrolled with --control-plane. It drains and removes the sandboxes, " +
			"hands over the loaded images, the history and the settings, stops the keeper, and removes the cluster's keys from this computer, except from its backups. " +
			"Your kubeconfig then leads to the machines, and pods no longer get your registry logins.",
		Example: "  raftup detach --api-address 192.0.2.100",
		Args:    noArgs,
	}
	request := cluster.DetachRequest{Images: images.HandOver, History: handover.History}
	cmd.Flags().BoolVar(&request.Force, "force", false, "end the sandboxes' pods that nothing makes again, and ignore disruption budgets, mounts and devices")
	lan, timeout := addLANFlags(cmd), addTimeoutFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) (err error) {
		if request.LAN, err = lan(); err != nil {
			return err
		}
		request.Timeout = *timeout
		if err := c.Detach(cmd.Context(), request); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Cluster %q runs on its machines alone, at %s.\n", c.Spec.Name, c.Spec.Server())
		return nil
	})
	return cmd
}

// addLANFlags adds the flags for a cluster's addresses on the network of its control planes. The result reads them.
func addLANFlags(cmd *cobra.Command) func() (spec.LAN, error) {
	api := cmd.Flags().String("api-address", "", "serve the API at this free `IP`, which moves between the machines that are control planes, or under this name for them")
	balancers := cmd.Flags().String("load-balancer-range", "", "give LoadBalancer Services the free addresses in this `RANGE` on those machines' network, as FIRST-LAST or a CIDR")
	return func() (lan spec.LAN, err error) {
		if lan.APIAddress = *api; *balancers != "" {
			lan.LoadBalancers, err = spec.ParseAddressRange(*balancers)
		}
		return lan, err
	}
}
