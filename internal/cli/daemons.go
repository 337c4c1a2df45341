package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/agent"
	"raftup.dev/raftup/internal/keeper"
)

func newKeeperCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:    "keeper",
		Short:  "Keep a cluster running",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Run by hand, it would make its mounts on the host.
			if init, _ := app.folder().Init().PID(); init != 1 || os.Getppid() != 1 {
				return errors.New("only a cluster's init runs the keeper: use `raftup start`")
			}
			return keeper.Run(cmd.Context(), app.folder())
		},
	}
}

func newAgentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "agent",
		Short:  "Turn this sandbox or machine into a node",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return agent.Run(cmd.Context()) },
	}
}
