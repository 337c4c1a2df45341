package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/login"
	"raftup.dev/raftup/internal/monitor/sink"
	"raftup.dev/raftup/internal/workflow/images"
)

func newImageCommand(app *app) *cobra.Command {
	return newGroup("image", "Manage loaded images and the machine's image cache",
		newImageListCommand(app), newImageRemoveCommand(app), newImagePruneCommand(app), newImageLoginCommand())
}

func newImageListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the images that were loaded into the cluster", Args: noArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		loaded, err := images.List(cmd.Context(), app.folder())
		if err != nil {
			return err
		}
		return printImages(cmd, format, loaded)
	}
	return cmd
}

func newImageRemoveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME...",
		Aliases: []string{"rm"},
		Short:   "Remove loaded images, so that their names are pulled from their registries again",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return images.Remove(cmd.Context(), app.folder(), names, reporter(cmd))
		},
	}
}

func newImagePruneCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Empty the cache of pulled layers that all clusters share",
		Long:  "Empty the cache of pulled layers that all clusters share. Loaded images, and images on nodes, stay.",
		Args:  noArgs,
	}
	keep := cmd.Flags().String("keep", "0", "keep this `SIZE` of the most recently used, such as 5Gi")
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		size, err := sink.ParseSize(*keep)
		if err != nil {
			return fmt.Errorf("--keep: %w", err)
		}
		pruned, err := cache.Prune(app.places.Own.CacheDir(), cache.Limits{Size: int64(size)})
		if err != nil {
			return err
		}
		return printResult(cmd, format, pruned, func(t *table) {
			t.row("REMOVED", "KEPT")
			t.row(units.BytesSize(float64(pruned.Removed)), units.BytesSize(float64(pruned.Kept)))
		})
	}
	return cmd
}

// newImageLoginCommand is what raftup runs as the user behind sudo.
func newImageLoginCommand() *cobra.Command {
	return &cobra.Command{
		Use:    login.Command + " HOST",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return login.Print(cmd.Context(), cmd.OutOrStdout(), args[0])
		},
	}
}

func printImages(cmd *cobra.Command, format *outputFormat, loaded []images.Loaded) error {
	return printResult(cmd, format, loaded, func(t *table) {
		t.row("IMAGE", "ID", "PLATFORM", "SIZE", "NODES")
		for _, loaded := range loaded {
			t.row(loaded.Name, fmt.Sprintf("%.12s", loaded.ID.Encoded()), loaded.Platform,
				units.BytesSize(float64(loaded.Size)), cmp.Or(strings.Join(loaded.Nodes, ","), "all"))
		}
	})
}
