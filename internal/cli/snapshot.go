package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newSnapshotCommand(app *app) *cobra.Command {
	return newGroup("snapshot", "Save whole clusters, to go back to or for create --from to copy",
		newSnapshotSaveCommand(app), newSnapshotRestoreCommand(app), newSnapshotListCommand(app), newSnapshotDeleteCommand(app))
}

func newSnapshotSaveCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save [SNAPSHOT]",
		Short: "Capture a cluster's objects, nodes, images and volumes",
		Long: `Capture a running or stopped cluster at one instant: its objects, nodes, images and volumes.
A running one stands still for a moment, and goes on. Give a name, a --file, or both.
Mounted host folders and enrolled machines are not captured.
A snapshot holds your Secrets and data, but none of the cluster's keys: each clone gets its own.
A cluster that has had several control planes is refused: use backup.`,
		Example: `  raftup snapshot save seeded
  raftup snapshot save --name ci --file ci.tar.zst`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	file := cmd.Flags().String("file", "", "write the snapshot to a new `FILE`, or - for standard output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := saveRequest(cmd, args, *file)
		if err != nil {
			return err
		}
		return app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
			began := time.Now()
			saved, err := c.SaveSnapshot(cmd.Context(), request)
			if err == nil {
				printSaved(cmd, request, saved, time.Since(began))
			}
			return err
		})(cmd, args)
	}
	return cmd
}

func saveRequest(cmd *cobra.Command, args []string, file string) (request cluster.SaveRequest, err error) {
	switch {
	case file == "" && cmd.Flags().Changed("file"):
		return request, errors.New("--file is empty: name a file")
	case file == "" && len(args) == 0:
		return request, errors.New("name the snapshot, as in `raftup snapshot save seeded`, or give a --file")
	case file != "-":
		request.File = file
	case term.IsTerminal(int(os.Stdout.Fd())):
		return request, errors.New("a snapshot is an archive: redirect it to a file or a pipe")
	default:
		request.Stream = cmd.OutOrStdout()
	}
	if len(args) > 0 {
		request.Name, err = args[0], snapshot.ValidateName(args[0])
	}
	return request, err
}

func printSaved(cmd *cobra.Command, request cluster.SaveRequest, saved cluster.Saved, took time.Duration) {
	out := cmd.OutOrStdout()
	if request.Stream != nil {
		out = cmd.ErrOrStderr()
	}
	var as string
	if request.Name != "" {
		as = fmt.Sprintf(" as snapshot %q", request.Name)
	}
	fmt.Fprintf(out, "Saved cluster %q%s in %.1fs.", saved.Manifest.Cluster.Name, as, took.Seconds())
	if saved.Paused > 0 {
		fmt.Fprintf(out, " It stood still for %.1fs.", saved.Paused.Seconds())
	}
	fmt.Fprintln(out)
	if request.File != "" {
		fmt.Fprintf(out, "Wrote %s. It holds your Secrets and data, unencrypted.\n", request.File)
	}
}

func newSnapshotListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the snapshots of all clusters", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		summaries, err := snapshot.Store{Home: app.places.Own}.List()
		if err != nil {
			return err
		}
		return printResult(cmd, format, summaries, func(t *table) {
			t.row("NAME", "CLUSTER", "NODES", "KUBERNETES", "DATA", "IMAGES", "AGE")
			for _, s := range summaries {
				if s.Problem != "" {
					reporter(cmd).Warnf("snapshot %q cannot be used: %s", s.Name, s.Problem)
					t.row(s.Name, "-", "-", "-", "-", "-", "-")
					continue
				}
				t.row(s.Name, s.Cluster, strconv.Itoa(s.NodeCount), s.Kubernetes,
					units.BytesSize(float64(s.DataBytes)), units.BytesSize(float64(s.ImageBytes)), ageOf(s.Created))
			}
		})
	}
	return cmd
}

func newSnapshotDeleteCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "delete SNAPSHOT...",
		Aliases:           []string{"rm"},
		Short:             "Delete snapshots",
		Long:              "Delete snapshots. Their clones and origins are not affected. A snapshot that does not exist is no error.",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: app.completeSnapshots(cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New("name the snapshot to delete: see `raftup snapshot list`")
			}
			for _, name := range names {
				if err := snapshot.ValidateName(name); err != nil {
					return err
				}
			}
			for _, name := range names {
				existed, err := cluster.DeleteSnapshot(cmd.Context(), app.places.Own, name)
				switch {
				case err != nil:
					return err
				case existed:
					fmt.Fprintf(cmd.OutOrStdout(), "Deleted snapshot %q.\n", name)
				default:
					fmt.Fprintf(cmd.OutOrStdout(), "There is no snapshot named %q.\n", name)
				}
			}
			return nil
		},
	}
}

func (a *app) completeSnapshots(directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if a.resolve(cmd) == nil {
			summaries, _ := snapshot.Store{Home: a.places.Own}.List()
			for _, summary := range summaries {
				names = append(names, summary.Name)
			}
		}
		return names, directive
	}
}
