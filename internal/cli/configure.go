package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/config"
	"raftup.dev/raftup/internal/workflow/configure"
)

func newConfigureCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "configure",
		Short: "Change the settings or the machines of a running cluster",
		Long: `Change a running cluster from flags, or from a file as create reads it. The difference is shown first.
Only the components whose settings change are restarted, and a setting that keeps one from starting is rolled back.
A trailing - removes a setting, as in --label disk- or --apiserver-arg v-.
A file replaces all the settings that configure can change. If it has the key machines, those are enrolled and the others unenrolled.`,
		Example: `  raftup configure --apiserver-arg v=2 --feature-gate MutatingAdmissionPolicy=true
  raftup configure --node gpu-01 --label disk=ssd --taint gpu-
  raftup configure --config cluster.yaml --dry-run`,
		Args: noArgs,
	}
	var options configure.Options
	flags, ssh, timeout := cmd.Flags(), addSSHFlags(cmd), addTimeoutFlag(cmd)
	settings := addConfigureFlags(cmd)
	path := flags.String("config", "", "take the settings of a raftup or kind `FILE`, or - for standard input; flags override it")
	dryRun := flags.Bool("dry-run", false, "show the difference, and change nothing")
	yes := flags.BoolP("yes", "y", false, "do not ask before the machines that the file lacks are unenrolled")
	flags.StringVar(&options.Binary, "binary", "", "upload this raftup `FILE` to the new machines of its architecture")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json")

	// The file may name the cluster, which must be known before another release is handed the command.
	cmd.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := app.resolve(cmd); err != nil {
			return err
		}
		if info, err := os.Stat(*path); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(*path, "/dev/") && !namesCluster(cmd) {
			if file, err := app.readSettings(cmd, *path); err == nil {
				app.name = file.Cluster.Name
			}
		}
		return cmd.Root().PersistentPreRunE(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var file *config.Request
		if flags.Changed("config") {
			if file, err = app.readSettings(cmd, *path); err != nil {
				return err
			} else if name := file.Cluster.Name; name != app.name && !flags.Changed("name") {
				return fmt.Errorf("the file is for cluster %q, and this would change %q: say which with --name", name, app.name)
			}
		}
		return app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
			plan, err := showPlan(cmd, c, file, settings())
			if err != nil || len(plan.Difference) == 0 || *dryRun {
				return err
			}
			if err := confirmUnenroll(cmd, plan.Unenroll, *yes); err != nil {
				return err
			}
			options.Timeout = *timeout
			if options.SSH, options.Login, err = ssh.resolve(cmd); err != nil {
				return err
			}
			if err := plan.Apply(cmd.Context(), c, options, reporter(cmd)); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Configured cluster %q.\n", app.name)
			return nil
		})(cmd, args)
	}
	return cmd
}

func (a *app) readSettings(cmd *cobra.Command, path string) (*config.Request, error) {
	// Without a file, every setting would be taken away.
	if path == "" {
		return nil, errors.New("--config is empty: name a file, or - for standard input")
	}
	return config.Load(config.Flags{Config: path, Stdin: cmd.InOrStdin(), DefaultName: a.name})
}

func showPlan(cmd *cobra.Command, c *cluster.Cluster, file *config.Request, flags configure.Flags) (*configure.Plan, error) {
	draft, err := c.Draft()
	if err != nil {
		return nil, err
	}
	plan, err := configure.NewPlan(draft, file, flags)
	if err != nil {
		return nil, err
	} else if err := plan.CheckHost(); err != nil {
		return nil, err
	}
	if len(plan.Difference) == 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "No difference: configure has nothing to change in cluster %q.\n", draft.Name)
	} else {
		fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSpace(plan.Difference.String()))
	}
	report := reporter(cmd)
	for _, warning := range append(plan.Warnings, plan.AtNextStart...) {
		report.Warnf("%s", warning)
	}
	return plan, nil
}

// confirmUnenroll takes no silence for consent, since the command does not itself say "remove".
func confirmUnenroll(cmd *cobra.Command, machines []string, yes bool) error {
	names := strings.Join(machines, ", ")
	switch {
	case len(machines) == 0 || yes:
	case !term.IsTerminal(int(os.Stdin.Fd())):
		return fmt.Errorf("nothing was changed, since this would unenroll %s: add --yes, or list them under machines in the file", names)
	case !confirm(cmd, "Drain and unenroll "+names+"? The data of their volumes stays on them."):
		return errors.New("nothing was changed")
	}
	return nil
}
