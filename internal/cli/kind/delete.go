package kind

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// addDeleteFlags needs no value: a cluster leaves every kubeconfig that it was written to.
func addDeleteFlags(cmd *cobra.Command) {
	cmd.Flags().String("kubeconfig", "", "accepted, and changes nothing: the cluster is removed from each file that it was written to")
}

func (s *session) newDeleteCluster() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Delete a cluster, if it exists", Args: cobra.NoArgs}
	name := addNameFlag(cmd, defaultName)
	addDeleteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if s.nameInDoubt && !cmd.Flags().Changed("name") {
			if made, _ := s.clusters(); len(made) > 1 {
				return fmt.Errorf("cannot read your %s from before you became root, so nothing was deleted: add --name", nameVariable)
			}
		}
		s.say("Deleting cluster %q ...", name())
		return s.delete(cmd.Context(), name())
	}
	return cmd
}

func (s *session) newDeleteClusters() *cobra.Command {
	cmd := &cobra.Command{Use: "clusters [NAME...]", Short: "Delete several clusters"}
	all := cmd.Flags().BoolP("all", "A", false, "delete every cluster that `kind get clusters` lists")
	addDeleteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *all {
			clusters, err := s.clusters()
			if names = nil; err != nil {
				return err
			}
			for _, cluster := range clusters {
				names = append(names, cluster.Name)
			}
		} else if len(names) == 0 {
			return errors.New("no cluster names provided")
		}
		// As in kind, one failure stops no other deletion, and leaves the exit code at 0.
		var deleted []string
		for _, name := range names {
			if err := s.delete(cmd.Context(), name); err != nil {
				s.say("%v", err)
			} else {
				deleted = append(deleted, name)
			}
		}
		s.say("Deleted clusters: %q", deleted)
		return nil
	}
	return cmd
}

func (s *session) delete(ctx context.Context, name string) error {
	_, cluster, err := s.find(name)
	if cluster != nil && !cluster.KindNames {
		err = fmt.Errorf("it was not made by `kind create cluster`: if you mean it, run `raftup delete --name %s`", name)
	}
	if err == nil {
		err = s.run(ctx, call{args: []string{"delete", "--yes", "--name=" + name}})
	}
	if err != nil {
		return fmt.Errorf("failed to delete cluster %q: %w", name, err)
	}
	if cluster != nil {
		s.say("Deleted nodes: %q", nodeNames(cluster))
	}
	return nil
}
