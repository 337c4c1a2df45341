package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/monitor/dashboard"
)

func newDashboardCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve read-only pages on what is wrong, and on each job, pod, node and volume",
		Long: `Serves pages on 127.0.0.1 from the history that a monitor records, and prints
their address. Whoever has that address, with its token, can read them.`,
		Args: cobra.NoArgs,
	}
	source := addHistoryFlags(cmd)
	port := cmd.Flags().Uint16("port", 0, "the port to listen on (default: a free one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		historian, err := source.consult(cmd, app)
		if err != nil {
			return err
		}
		defer historian.close()
		return dashboard.Serve(cmd.Context(), historian.pages, *port, func(address string) {
			fmt.Fprintln(cmd.OutOrStdout(), address)
			fmt.Fprintln(cmd.ErrOrStderr(), "Open that address in a browser. Ctrl-C stops the dashboard.")
		})
	}
	return cmd
}
