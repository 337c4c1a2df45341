package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/cluster"
	"raftup.dev/raftup/internal/kubeconfig"
)

func newCreateCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a cluster, and wait until it works",
		Long: `Make a cluster, and wait until its nodes are Ready and its DNS answers.
It becomes the current context of your kubeconfig, as raftup-NAME.`,
		Example: `  sudo raftup create --workers 2
  sudo raftup create --name ci --cpus 2 --memory 2Gi --port 8080:30080
  sudo raftup create --config kind.yaml`,
		Args: noArgs,
	}
	flags, trace := addCreateFlags(cmd), addTraceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		began := time.Now()
		request, err := flags.request(cmd, app.name)
		if err != nil {
			return err
		}
		report := reporter(cmd)
		for _, warning := range request.Warnings {
			report.Warnf("%s", warning)
		}
		var created cluster.Created
		if err := cluster.Trace(cmd.Context(), *trace, app.home.Cluster(request.Cluster.Name), report, func() (err error) {
			created, err = cluster.Create(cmd.Context(), app.home, request, report)
			return err
		}); err != nil {
			return err
		}
		name := created.Cluster.Name
		fmt.Fprintf(cmd.OutOrStdout(), "Created cluster %q in %.1fs.\n", name, time.Since(began).Seconds())
		if created.Kubeconfig != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "The current context of %s is now %s.\n", created.Kubeconfig, kubeconfig.ContextName(name))
		}
		if created.Cluster.Network.CustomCNI && len(request.CNIManifests) == 0 {
			report.Printf("The nodes stay NotReady until you install a network plugin.")
		}
		return nil
	}
	return cmd
}
