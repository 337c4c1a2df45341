package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/manage"
)

func newVolumeResizeCommand(app *volumeApp) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resize NAME --size SIZE",
		Short:   "Grow a volume and its claim",
		Example: "  raftup volume resize database --size 20GiB",
		Args:    cobra.ExactArgs(1),
	}
	sizeText := cmd.Flags().String("size", "", "the new size, such as 10GiB, 20G or 1Gi")
	app.addTimeoutFlag(cmd)
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *sizeText == "" {
			return errors.New("give the new size with --size")
		}
		size, err := volume.ParseSize(*sizeText)
		if err != nil {
			return fmt.Errorf("--size: %w", err)
		}
		client, hv, err := app.find(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if err := runVolumeStep(cmd, client, "Resize volume "+hv.Name, func(ctx context.Context) error { return client.Resize(ctx, hv, size) }); err != nil {
			return err
		}
		return printResult(cmd, format, hv, func(t *table) { describeVolume(t, hv) })
	}
	return cmd
}

func newVolumeDeleteCommand(app *volumeApp) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete a volume that no pod uses, and its claim",
		Long:    "Delete a volume that no pod uses, and its claim.\nIts data is erased, unless raftup did not make it or the reclaim policy is Retain.",
		Args:    cobra.ExactArgs(1),
	}
	var options manage.DeleteOptions
	cmd.Flags().BoolVar(&options.Force, "force", false, "release the volume although its node or disk is down or gone, or its plugin cannot delete it")
	cmd.Flags().BoolVar(&options.Erase, "erase", false, "erase the data although the reclaim policy is Retain")
	app.addTimeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, hv, err := app.find(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		var outcome manage.Outcome
		err = runVolumeStep(cmd, client, "Delete volume "+hv.Name, func(ctx context.Context) (err error) {
			outcome, err = client.Delete(ctx, hv, options)
			return err
		})
		if err != nil {
			return err
		}
		out, place := cmd.OutOrStdout(), printable.Brief(hv.Status.NodeName+":"+hv.Status.Path, 4096)
		switch outcome {
		case manage.Erased:
			fmt.Fprintf(out, "Deleted volume %s and its data.\n", hv.Name)
		case manage.Untouched:
			fmt.Fprintf(out, "Deleted volume %s. It was only registered, so %s is untouched.\n", hv.Name, place)
		case manage.Foreign:
			fmt.Fprintf(out, "Deleted volume %s. Its data on node %s is untouched: %s.\n", hv.Name, hv.Status.NodeName, printable.Brief(volume.Condition(hv, volume.Owned).Message, 4096))
		case manage.NeverMade:
			fmt.Fprintf(out, "Deleted volume %s. It was never ready, so it had no data to erase.\n", hv.Name)
		case manage.Retained:
			fmt.Fprintf(out, "Deleted volume %s. Its policy is Retain, so %s and PersistentVolume %s stay.\n", hv.Name, place, hv.Status.PersistentVolumeName)
		case manage.Abandoned:
			fmt.Fprintf(out, "Released volume %s. Whatever is left of it on node %s has not been erased.\n", hv.Name, hv.Status.NodeName)
		}
		return nil
	}
	return cmd
}
