package cli

import (
	"errors"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/daemon/agent"
	"raftup.dev/raftup/internal/daemon/changeover"
	"raftup.dev/raftup/internal/daemon/keeper"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newKeeperCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:    "keeper",
		Short:  "Keep a cluster running",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Run by hand, it would make its mounts on the host.
			if _, found := app.places.Own.OfInit(1); !found || os.Getppid() != 1 {
				return errors.New("only a cluster's init runs the keeper: use `raftup start`")
			}
			return keeper.Run(cmd.Context(), app.places.Own)
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "shutdown PID",
		Short: "Stop the cluster whose init has this pid, as systemd does before the host goes down",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			pid, err := strconv.Atoi(args[0])
			if err != nil {
				return err
			}
			return cluster.Shutdown(cmd.Context(), app.places.Own, pid, reporter(cmd))
		},
	})
	return cmd
}

func newAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "agent",
		Short:  "Turn this sandbox or machine into a node",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return agent.Run(cmd.Context()) },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   changeover.Command,
		Short: "Move this node to the configuration on standard input, or else back",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return changeover.Serve(cmd.Context(), cmd.InOrStdin()) },
	}, &cobra.Command{
		Use:   agent.UnpackCommand,
		Short: "Put this executable among this machine's releases",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return agent.Unpack() },
	})
	return cmd
}
