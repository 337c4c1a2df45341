package cli

import (
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/config"
)

func newMountCommand(app *app) *cobra.Command {
	return newGroup("mount", "Show host files and folders in nodes", newMountAddCommand(app), newMountRemoveCommand(app), newMountListCommand(app))
}

func (a *app) addMountNodeFlag(cmd *cobra.Command) *string {
	node := cmd.Flags().String("node", "", "change only this `NODE` (default: every sandbox, also those added later)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("node", a.completeNodes))
	return node
}

func newMountAddCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add HOST:NODE[:ro]...",
		Short:   "Mount host files or folders, in place of what was at those paths",
		Long:    "Mount host files or folders in a running or stopped cluster, in place of what was mounted at those paths. Pods see them once they start again.",
		Example: "  raftup mount add ./site:/srv/site:ro",
		Args:    cobra.MinimumNArgs(1),
	}
	node := app.addMountNodeFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
		mounts, err := parseAll(args, config.ParseMount)
		if err != nil {
			return err
		}
		if err := c.AddMounts(cmd.Context(), *node, mounts); err != nil {
			return err
		}
		for _, mount := range mounts {
			fmt.Fprintf(cmd.OutOrStdout(), "Mounted %q at %q.\n", mount.HostPath, mount.NodePath)
		}
		return nil
	})
	return cmd
}

func newMountRemoveCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NODE-PATH...",
		Aliases: []string{"rm"},
		Short:   "Take mounts out of nodes, and leave the host's files alone",
		Args:    cobra.MinimumNArgs(1),
	}
	node := app.addMountNodeFlag(cmd)
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
		change := spec.MountChange{Node: *node}
		for _, arg := range args {
			change.Paths = append(change.Paths, path.Clean(arg))
		}
		if err := c.RemoveMounts(cmd.Context(), change); err != nil {
			return err
		}
		for _, removed := range change.Paths {
			fmt.Fprintf(cmd.OutOrStdout(), "Unmounted %q.\n", removed)
		}
		return nil
	})
	return cmd
}

func newMountListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the mounts of every sandbox", Args: noArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stored, err := app.folder().Load()
		if err != nil {
			return err
		}
		mounts := cluster.Mounts(app.folder(), stored)
		return printResult(cmd, format, mounts, func(t *table) {
			t.row("NODE", "NODE PATH", "HOST PATH", "READ-ONLY", "OUTDATED")
			for _, mount := range mounts {
				t.row(mount.Node, mount.NodePath, mount.HostPath, fmt.Sprint(mount.ReadOnly), fmt.Sprint(mount.Outdated))
			}
		})
	}
	return cmd
}
