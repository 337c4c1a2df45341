package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
)

func (a *volumeApp) filesOf(hv *v1.HostVolume) (agentapi.VolumeFiles, error) {
	if hv.Status.Path == "" {
		return agentapi.VolumeFiles{}, fmt.Errorf("volume %[1]s has not been made yet: see `raftup volume status %[1]s`", hv.Name)
	}
	return agentapi.VolumeFiles{Peer: keeperapi.Connect(a.folder()), Node: hv.Status.NodeName, ID: string(hv.UID)}, nil
}

func newVolumeExportCommand(app *volumeApp) *cobra.Command {
	return &cobra.Command{
		Use:     "export NAME",
		Short:   "Write a volume's files to standard output, as a tar archive",
		Long:    "Write a volume's files to standard output, as a tar archive with their owners and modes.\nPods can go on using the volume, but then the archive is not of one instant.",
		Example: "  raftup volume export database > database.tar",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if term.IsTerminal(int(os.Stdout.Fd())) {
				return errors.New("the export is an archive: redirect it to a file or a pipe")
			}
			_, hv, err := app.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			files, err := app.filesOf(hv)
			if err != nil {
				return err
			}
			changed, err := files.Export(cmd.Context(), cmd.OutOrStdout())
			if err != nil {
				return fmt.Errorf("cannot export volume %s: %w", args[0], err)
			} else if changed {
				reporter(cmd).Warnf("files changed while they were read: for a copy of one instant, delete the volume's pods first")
			}
			return nil
		},
	}
}

func newVolumeImportCommand(app *volumeApp) *cobra.Command {
	return &cobra.Command{
		Use:     "import NAME",
		Short:   "Fill an empty volume from a tar archive on standard input",
		Long:    "Fill an empty volume that no pod uses from a tar archive on standard input, which may be packed with gzip or zstd.\nIf that fails, the volume stays empty.",
		Example: "  raftup volume create copy --size 10GiB\n  raftup volume import copy < database.tar",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				return errors.New("the import reads a tar archive from standard input: redirect one to it")
			}
			client, hv, err := app.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			files, err := app.filesOf(hv)
			if err != nil {
				return err
			}
			if err := runVolumeStep(cmd, client, "Fill volume "+hv.Name, func(ctx context.Context) error {
				if err := client.AwaitUnused(ctx, hv); err != nil {
					return err
				}
				archive, err := compression.DecompressStream(cmd.InOrStdin())
				if err != nil {
					return err
				}
				return files.Import(ctx, archive)
			}); err != nil {
				return fmt.Errorf("cannot import into volume %s: %w", args[0], err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Filled volume %s.\n", hv.Name)
			return nil
		},
	}
}
