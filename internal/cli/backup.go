package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newBackupCommand(app *app) *cobra.Command {
	return newGroup("backup", "Save a cluster's objects, keys and settings, and bring them back", newBackupSaveCommand(app), newBackupRestoreCommand(app))
}

func needsBackupFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" || args[0] == "-" {
		return fmt.Errorf("name one file, as in `%s rack.zip`", cmd.CommandPath())
	}
	return nil
}

func newBackupSaveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "save FILE",
		Short:   "Write etcd, the keys and the settings of a serving cluster to a new file",
		Example: "  raftup backup save rack.zip",
		Args:    needsBackupFile,
		RunE: app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
			if err := c.SaveBackup(cmd.Context(), args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Saved cluster %q to %s. It holds the cluster's keys and Secrets, so keep it safe.\nThe data of volumes is not in it, nor are images.\n", app.name, args[0])
			return nil
		}),
	}
}

func newBackupRestoreCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring a cluster back from a backup, on this computer or a new one",
		Long: `Bring back the cluster in a backup. Its machines rejoin with their pods still running.
If the cluster is here, its objects go back to the backup's, and its nodes, keys, users, settings and volumes' data stay.
If it is not, it is made again with the backup's name, keys and settings. The old computer must be off.
A backup cannot know who was removed since, so then only the machines that you name rejoin, and users need new credentials.`,
		Example: "  raftup backup restore rack.zip\n  raftup backup restore rack.zip --machine 'gpu[01-06,08]'    # on a new computer",
		Args:    needsBackupFile,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before the cluster's present objects are replaced")
	machines := cmd.Flags().StringArray("machine", nil, "on a new computer, let the machine of this `NAME` or range rejoin, or all or none (repeatable)")
	kubernetes, timeout := addKubernetesFlags(cmd), addTimeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		began := time.Now()
		wish, err := kubernetes()
		if err != nil {
			return err
		}
		saved, file, err := openBackup(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		switch {
		case !exists(app.folder().Dir):
			err = cluster.Recover(cmd.Context(), app.places.Own, saved, *machines, wish, *timeout, reporter(cmd))
		case wish.Given():
			err = errors.New("the cluster is here, and keeps its version of Kubernetes: `raftup upgrade` changes that")
		default:
			err = cluster.RestoreBackup(cmd.Context(), app.folder(), saved, *machines, *timeout, reporter(cmd), func() error {
				cmd.PrintErrf("The objects of cluster %q go back to %s, and any sandboxes restart.\n", app.name, saved.Created.Local().Format(time.DateTime))
				return consent(cmd, *yes, "Restore it?")
			})
		}
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Restored cluster %q in %.1fs.\n", app.name, time.Since(began).Seconds())
		}
		return err
	}
	return cmd
}

func openBackup(path string) (*backup.Backup, *os.File, error) {
	file, err := snapshot.OpenFile(path)
	if err != nil {
		return nil, nil, err
	}
	saved, err := backup.Open(file)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("cannot use the backup %q, so nothing was changed: %w", path, err), file.Close())
	}
	return saved, file, nil
}

// nameFromBackup has `backup restore` mean the file's cluster, before anything is decided by the name.
func (a *app) nameFromBackup(cmd *cobra.Command) error {
	if cmd.CommandPath() != "raftup backup restore" {
		return nil
	}
	saved, file, err := openBackup(cmd.Flags().Arg(0))
	if err != nil {
		return err
	}
	defer file.Close()
	// A connected computer may know the cluster by a name of its own.
	if known, err := a.folder().Load(); err == nil && known.Detached && known.ID == saved.Cluster.ID {
		return nil
	} else if namesCluster(cmd) && a.name != saved.Cluster.Name {
		return fmt.Errorf("the backup is of another cluster than %q, so nothing was changed: give --name %s", a.name, saved.Cluster.Name)
	}
	a.name = saved.Cluster.Name
	return nil
}
