package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// erasing lists the commands that erase something of the cluster that they act on.
var erasing = []string{
	"raftup configure", "raftup delete", "raftup detach", "raftup image remove", "raftup node remove", "raftup recover",
	"raftup snapshot restore", "raftup unenroll", "raftup user remove", "raftup volume delete",
}

// checkMeant keeps a command that erases from falling back on a cluster that its caller may not have meant.
func (a *app) checkMeant(cmd *cobra.Command) error {
	if !a.nameInDoubt || cmd.Flags().Changed("name") || !a.erases(cmd) {
		return nil
	}
	var names []string
	for _, place := range a.places.All {
		clusters, err := place.Clusters()
		if err != nil {
			return err
		}
		for _, cluster := range clusters {
			names = append(names, cluster.Name)
		}
	}
	if len(names) < 2 {
		return nil
	}
	return fmt.Errorf("cannot read your %s from before you became root, so nothing was erased: add --name with one of %s", nameVariable, strings.Join(names, ", "))
}

func (a *app) erases(cmd *cobra.Command) bool {
	if cmd.CommandPath() == "raftup stop" {
		cluster, err := a.folder().Load()
		return err == nil && cluster.RemoveOnStop
	}
	return slices.Contains(erasing, cmd.CommandPath())
}
