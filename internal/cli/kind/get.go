package kind

import (
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
)

func (s *session) newGetClusters() *cobra.Command {
	return &cobra.Command{Use: "clusters", Short: "List the clusters that `kind create cluster` made", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		clusters, err := s.clusters()
		if err == nil && len(clusters) == 0 {
			s.say("No kind clusters found.")
		}
		for _, cluster := range clusters {
			fmt.Fprintln(cmd.OutOrStdout(), cluster.Name)
		}
		return err
	}}
}

func (s *session) newGetNodes() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List a cluster's nodes", Args: cobra.NoArgs}
	name := addNameFlag(cmd, defaultName)
	all := cmd.Flags().BoolP("all-clusters", "A", false, "list those of every cluster")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var clusters []*spec.Cluster
		var named *spec.Cluster
		none := "No kind nodes for any cluster."
		if *all {
			clusters, err = s.clusters()
		} else if _, named, err = s.find(name()); named != nil {
			clusters = append(clusters, named)
		} else {
			none = fmt.Sprintf("No kind nodes found for cluster %q.", name())
		}
		if err == nil && len(clusters) == 0 {
			s.say("%s", none)
		}
		for _, cluster := range clusters {
			for _, node := range nodeNames(cluster) {
				fmt.Fprintln(cmd.OutOrStdout(), node)
			}
		}
		return err
	}
	return cmd
}

func addInternalFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("internal", false, "give the address at which pods of your other clusters reach it")
}

func (s *session) newGetKubeconfig() *cobra.Command {
	cmd := &cobra.Command{Use: "kubeconfig", Short: "Print a cluster's kubeconfig", Args: cobra.NoArgs}
	name, internal := addNameFlag(cmd, defaultName), addInternalFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.run(cmd.Context(), call{args: writeConfig(name(), "-", *internal), stdout: cmd.OutOrStdout()})
	}
	return cmd
}

func writeConfig(name, file string, internal bool) []string {
	return []string{"write-config", "--name=" + name, "--kubeconfig=" + file, fmt.Sprint("--internal=", internal)}
}
