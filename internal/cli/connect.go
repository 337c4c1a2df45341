package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll"
)

func newConnectCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect [USER@]HOST",
		Short: "Manage a cluster that runs on machines from this computer",
		Long: "Manage a cluster that runs on machines from this computer. It logs in to one of the control planes over SSH, " +
			"gets the administrator's credential there, and adds the cluster to your kubeconfig. The cluster keeps its name here, unless you give another with --name.",
		Example: "  raftup connect admin@m1\n  raftup connect m1 --name rack --ssh-config ./ssh_config",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one of the cluster's control planes, as in `raftup connect admin@m1`")
			}
			return nil
		},
	}
	var connection cluster.Connection
	cmd.Flags().StringVar(&connection.Kubeconfig, "kubeconfig", "", "add the cluster to this `FILE` (default: KUBECONFIG, or ~/.kube/config)")
	ssh, timeout := addSSHFlags(cmd), addTimeoutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, to, err := ssh.resolve(cmd)
		if err != nil {
			return err
		}
		ctx, cancel := cluster.WithTimeout(cmd.Context(), *timeout, 1)
		defer cancel()
		connection.SSH, connection.SSH.Destination = to, args[0]
		if connection.Introduction, err = enroll.Introduce(ctx, client, connection.SSH); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		} else if !namesCluster(cmd) {
			app.name = connection.Record.Description.Name
		}
		if err := app.places.CheckFree(app.name); err != nil {
			return err
		}
		path, err := cluster.Connect(ctx, app.places.Own.Cluster(app.name), connection, reporter(cmd))
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Connected to cluster %q, which is now the current context of %s.\n", app.name, path)
		}
		return err
	}
	return cmd
}

// needsSandboxes lists the commands that mean nothing to a cluster without any.
var needsSandboxes = []string{"start", "stop", "pause", "resume", "exec", "node add", "node remove", "port add", "mount add", "snapshot save", "snapshot restore"}

// followCluster has a command start from what a detached cluster's control planes say now.
func (a *app) followCluster(cmd *cobra.Command) error {
	if isOwnWork(cmd) || cmd.CommandPath() == "raftup delete" || !a.folder().Detached() {
		return nil
	} else if isAmong(cmd, needsSandboxes) {
		return fmt.Errorf("cluster %q runs on machines alone, and `%s` is for sandboxes: see `raftup enroll`, `raftup node` and `raftup backup`", a.name, cmd.CommandPath())
	}
	report := progress.New(cmd.ErrOrStderr())
	if err := cluster.Refresh(cmd.Context(), a.folder(), report); err != nil {
		report.Warnf("this computer goes by what it last knew of the cluster: %v", err)
	}
	return nil
}
