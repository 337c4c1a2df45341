package kind

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/workflow/logs"
)

func (s *session) newExportKubeconfig() *cobra.Command {
	cmd := &cobra.Command{Use: "kubeconfig", Short: "Put a cluster into a kubeconfig, as its current context", Args: cobra.NoArgs}
	name, internal := addNameFlag(cmd, defaultName), addInternalFlag(cmd)
	file := cmd.Flags().String("kubeconfig", "", "the `FILE` (default: KUBECONFIG, or ~/.kube/config)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.run(cmd.Context(), call{args: append(writeConfig(name(), *file, *internal), "--use")}); err != nil {
			return err
		}
		_, cluster, err := s.find(name())
		if cluster != nil {
			s.say("Set kubectl context to %q", cluster.Context())
		}
		return err
	}
	return cmd
}

func (s *session) newExportLogs() *cobra.Command {
	cmd := &cobra.Command{Use: "logs [FOLDER]", Short: "Copy the logs of all nodes and pods to a folder, or to a new temporary one", Args: cobra.MaximumNArgs(1)}
	name := addNameFlag(cmd, defaultName)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, cluster, err := s.find(name())
		if err != nil {
			return err
		} else if cluster == nil {
			return fmt.Errorf("unknown cluster %q", name())
		}
		var dir string
		if len(args) > 0 {
			dir = args[0]
		} else if err := caller.Current().Do(func() (err error) { dir, err = os.MkdirTemp("", "kind-logs-"); return err }); err != nil {
			return err
		}
		s.say("Exporting logs for cluster %q to:", name())
		fmt.Fprintln(cmd.OutOrStdout(), dir)
		return logs.Export(cmd.Context(), folder, cluster, dir)
	}
	return cmd
}
