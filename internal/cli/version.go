package cli

import (
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/release"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions of raftup and of what is in it", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		versions := release.Version()
		return printResult(cmd, format, versions, func(t *table) {
			t.row("raftup", versions.Raftup)
			t.row("Kubernetes", versions.Kubernetes)
			t.row("etcd", versions.Etcd)
			t.row("containerd", versions.Containerd)
			t.row("CoreDNS", versions.CoreDNS)
			t.row("Go", versions.Go+" "+versions.Platform)
		})
	}
	return cmd
}
