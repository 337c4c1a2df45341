package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll"
)

func newUpgradeCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Bring a cluster to this executable's release, node by node",
		Long: `Check a cluster, show a plan, take a backup, and bring its nodes to this executable's release one by one.
Within a minor version of Kubernetes, your pods keep running. For another minor, each node is drained first.
A node that fails goes back, and the rest are left alone. After a failure or a crash, run the command again.`,
		Example: "  raftup upgrade\n  raftup upgrade --kubernetes-version 1.35 --yes",
		Args:    noArgs,
	}
	wish, login, timeout := addKubernetesFlags(cmd), addLoginFlags(cmd), addTimeoutFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	dryRun := cmd.Flags().Bool("dry-run", false, "check, show the plan, and change nothing")
	force := cmd.Flags().Bool("force", false, "let a drain end pods that have no controller")
	binary := cmd.Flags().String("binary", "", "this release's executable for machines of another architecture, as a `FILE`")
	upgrade := app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
		began := time.Now()
		kubernetes, err := wish()
		if err != nil {
			return err
		}
		client, _, err := login.resolve(cmd)
		if err != nil {
			return err
		}
		reinstaller := enroll.Reinstaller{Cluster: c, Options: enroll.Options{SSH: client, Binary: *binary, Timeout: *timeout}, Report: reporter(cmd)}
		plan, err := c.PlanUpgrade(cmd.Context(), cluster.UpgradeRequest{Kubernetes: kubernetes, Force: *force, Timeout: *timeout, SSH: reinstaller})
		if err != nil {
			return err
		}
		out, target := cmd.OutOrStdout(), fmt.Sprintf("raftup %s with Kubernetes %s", release.Version().Raftup, plan.Kubernetes())
		if plan.Done() {
			fmt.Fprintf(out, "Cluster %q runs %s already.\n", app.name, target)
			return nil
		}
		fmt.Fprintf(out, "To bring cluster %q from Kubernetes %s to %s:\n  %s\n", app.name, c.Spec.KubernetesVersion, target, strings.Join(plan.Plan(), "\n  "))
		if *dryRun {
			return nil
		} else if err := consent(cmd, *yes, "Upgrade it?"); err != nil {
			return err
		}
		if err := plan.Run(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintf(out, "Upgraded cluster %q in %.1fs.\n", app.name, time.Since(began).Seconds())
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := wish(); err != nil {
			return err
		}
		if stored, err := app.folder().Load(); err == nil && app.folder().RequireRunning() != nil && !*dryRun && (*yes || stored.Upgrading) {
			if err := app.startAsItIs(cmd); err != nil {
				return err
			}
		}
		return upgrade(cmd, args)
	}
	return cmd
}

// startAsItIs runs `raftup start`, which hands over to the cluster's own release.
func (a *app) startAsItIs(cmd *cobra.Command) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	start := exec.CommandContext(cmd.Context(), self, "start", "--name", a.name)
	start.Env = append(os.Environ(), home.Variable+"="+string(a.folder().Home))
	start.Stdout, start.Stderr = cmd.ErrOrStderr(), cmd.ErrOrStderr()
	if err := start.Run(); err != nil {
		return fmt.Errorf("the cluster has to run in order to be checked, and did not start: %w", err)
	}
	return nil
}

// consent never takes the lack of a terminal for a yes.
func consent(cmd *cobra.Command, yes bool, question string) error {
	switch {
	case yes:
	case !term.IsTerminal(int(os.Stdin.Fd())):
		return errors.New("nothing was changed, since there is no terminal to ask on: add --yes")
	case !confirm(cmd, question):
		return errors.New("nothing was changed")
	}
	return nil
}
