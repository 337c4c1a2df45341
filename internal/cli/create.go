package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newCreateCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a cluster, and wait until it works",
		Long: `Make a cluster, and wait until its nodes are Ready and its DNS answers.
It becomes the current context of your kubeconfig, as raftup-NAME.
With --from, it is a copy of a snapshot's cluster, and create also waits for its workloads.`,
		Example: `  raftup create --workers 2
  raftup create --name ci --cpus 2 --memory 2Gi --port 8080:30080
  raftup create --kubernetes-version 1.34
  raftup create --config kind.yaml
  raftup create --name test --from seeded
  raftup create --inventory machines.txt --api-address 192.0.2.100`,
		Args: noArgs,
	}
	flags, trace, format := addCreateFlags(cmd), addTraceFlag(cmd), addOutputFlag(cmd)
	addInventoryFlags(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("from", app.completeSnapshots(cobra.ShellCompDirectiveDefault)))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := checkInventoryFlags(cmd); err != nil {
			return err
		} else if createsOnMachines(cmd) {
			return createOnMachines(cmd, app.name)
		}
		began := time.Now()
		request, err := flags.request(cmd, app.name)
		if err != nil {
			return err
		}
		if err := app.places.CheckFree(request.Cluster.Name); err != nil {
			return err
		}
		report := reporter(cmd)
		for _, warning := range request.Warnings {
			report.Warnf("%s", warning)
		}
		var created cluster.Created
		if err := cluster.Trace(cmd.Context(), *trace, app.places.Own.Cluster(request.Cluster.Name), report, func() (err error) {
			created, err = cluster.Create(cmd.Context(), app.places.Own, request, cluster.Source{Name: flags.from, Stdin: cmd.InOrStdin()}, report)
			return err
		}); err != nil {
			return err
		}
		if request.DryRun && *format == formatTable {
			*format = formatYAML
		}
		if *format != formatTable {
			return printResult(cmd, format, created, nil)
		}
		name := created.Cluster.Name
		var how string
		if created.FromSpare {
			how = ", from a spare"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Created cluster %q in %.1fs%s.\n", name, time.Since(began).Seconds(), how)
		if created.Kubeconfig != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "The current context of %s is now %s.\n", created.Kubeconfig, created.Context)
		}
		if created.Cluster.RegistryPort != 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Push images to %s, and name them so in pods.\n", created.Cluster.RegistryHost())
		}
		if flags.from != "" {
			for _, port := range cluster.Ports(created.Cluster) {
				fmt.Fprintf(cmd.OutOrStdout(), "Published %s/%s for port %d of %s.\n", hostAddress(port), port.Protocol, port.NodePort, port.Node)
			}
		} else if created.Cluster.Network.CustomCNI && len(request.CNIManifests) == 0 {
			report.Printf("The nodes stay NotReady until you install a network plugin.")
		}
		return nil
	}
	return cmd
}
