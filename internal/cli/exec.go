package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/workflow/cluster"
)

func newExecCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- COMMAND...",
		Short: "Run a program of this machine on the cluster's network",
		Long: `Run a program of this machine on the cluster's network, as you, and exit with its status.
It reaches Services and pods directly, resolves the cluster's names, and has the cluster in KUBECONFIG.
Its localhost is not this machine's.`,
		Example: "  raftup exec -- curl http://web.default",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a program, as in `raftup exec -- curl http://web.default`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := cluster.Exec(cmd.Context(), app.folder(), args)
			if err != nil || status == 0 {
				return err
			}
			return exitCode(status)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
