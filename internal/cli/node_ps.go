package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newNodePsCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ps NODE",
		Short: "List a node's containers, also while the API server is down",
		Args:  cobra.MatchAll(needsNode, cobra.MaximumNArgs(1)),
	}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		containers, err := cluster.Containers(cmd.Context(), app.folder(), args[0])
		if err != nil {
			return err
		}
		return printResult(cmd, format, containers, func(t *table) {
			t.row("NAMESPACE", "POD", "CONTAINER", "STATE", "RESTARTS", "AGE", "IMAGE", "ID")
			for _, c := range containers {
				t.row(c.Namespace, c.Pod, c.Name, c.State, fmt.Sprint(c.Attempt), ageOf(c.Created), c.Image, fmt.Sprintf("%.12s", c.ID))
			}
		})
	}
	return cmd
}
