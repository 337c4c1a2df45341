package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/daemon/target"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/doctor"
)

func newMachineCommand() *cobra.Command {
	start := &cobra.Command{
		Use:   "start",
		Short: "Start this machine's node after stop, or at boot where there is no systemd",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return target.Start(cmd.Context()) },
	}
	stop := &cobra.Command{
		Use:   "stop",
		Short: "Stop this machine's node and its pods, without draining it, until start or the next boot",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer watchOwnPods(cmd)()
			return target.Stop(cmd.Context())
		},
	}
	shutdown := &cobra.Command{
		Use:    "shutdown",
		Short:  "Stop the node's pods if the machine is going down",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return target.Shutdown(cmd.Context()) },
	}
	var removal machineapi.Removal
	remove := &cobra.Command{
		Use:   "remove",
		Short: "Remove the node from this machine, when its cluster can no longer unenroll it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer watchOwnPods(cmd)()
			kept, err := target.Remove(cmd.Context(), removal)
			for _, path := range kept {
				fmt.Fprintln(cmd.OutOrStdout(), "Kept", path)
			}
			return err
		},
	}
	remove.Flags().BoolVar(&removal.DeleteVolumes, "delete-volumes", false, "delete the data of the volumes that raftup made here")
	introduce := &cobra.Command{
		Use:    machineapi.IntroduceCommand,
		Short:  "Print what connect needs in order to manage this control plane's cluster",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			introduction, err := target.Introduce()
			if err != nil {
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(introduction)
		},
	}
	serve := &cobra.Command{
		Use:    "serve",
		Short:  "Answer enroll and unenroll on standard input and output",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return target.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), doctor.ExamineMachine)
		},
	}
	supervise := &cobra.Command{
		Use:    "supervise",
		Short:  "Keep the agent running",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return target.Supervise(cmd.Context()) },
	}
	return newGroup("machine", "Commands to run on an enrolled machine itself", start, stop, remove, introduce, serve, shutdown, supervise)
}

// watchOwnPods names the pods of this machine that are being waited for.
func watchOwnPods(cmd *cobra.Command) (stop func()) {
	return podwatch.Watch(cmd.Context(), reporter(cmd), func() []podwatch.Pod {
		pods, _ := podwatch.Left(nodefs.Self)
		return pods
	})
}
