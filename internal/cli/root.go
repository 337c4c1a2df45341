// Package cli holds raftup's flags and output. The work is done elsewhere.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	defaultName  = "dev"
	nameVariable = "RAFTUP_NAME"
)

// app is what every command knows. It is filled in before a command runs.
type app struct {
	name   string
	places home.Places
	// nameInDoubt is true if the caller may have had a RAFTUP_NAME that did not get here.
	nameInDoubt bool
}

// folder is the named cluster's folder.
func (a *app) folder() home.Cluster { return a.places.Find(a.name) }

// NewCommand returns the raftup command with all its subcommands.
func NewCommand() *cobra.Command {
	app := new(app)
	root := &cobra.Command{
		Use:           "raftup",
		Short:         "Run real, multi-node Kubernetes on one Linux machine",
		Version:       release.Version().Raftup,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := app.resolve(cmd); err != nil {
				return err
			}
			cmd.SetContext(disk.WithWaiting(cmd.Context(), lockWaiting(cmd)))
			for _, step := range []func(*cobra.Command) error{app.nameFromBackup, app.checkOwner, app.followCluster, app.handOver, app.enterNamespace} {
				if err := step(cmd); err != nil {
					return err
				}
			}
			return nil
		},
	}
	root.PersistentFlags().StringVar(&app.name, "name", "", "the cluster (default $"+nameVariable+", or "+defaultName+")")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	cobra.CheckErr(root.RegisterFlagCompletionFunc("name", app.completeClusters))
	root.AddCommand(
		newCreateCommand(app), newListCommand(app), newStatusCommand(app),
		newStopCommand(app), newStartCommand(app), newPauseCommand(app), newResumeCommand(app), newDeleteCommand(app), newSpareCommand(app),
		newWriteConfigCommand(app), newKubectlCommand(app), newKindCommand(), newNodeCommand(app), newPortCommand(app),
		newMountCommand(app), newExecCommand(app),
		newEnrollCommand(app), newUnenrollCommand(app), newDetachCommand(app), newConnectCommand(app), newMachineCommand(),
		newLoadImageCommand(app), newImageCommand(app), newSnapshotCommand(app),
		newConfigureCommand(app), newUpgradeCommand(app), newBackupCommand(app), newRecoverCommand(app), newUserCommand(app),
		newVolumeCommand(app), newOperatorCommand(app),
		newMonitorCommand(app), newWhyCommand(app), newDashboardCommand(app),
		newDoctorCommand(app), newSupportBundleCommand(app), newVersionCommand(),
		newKeeperCommand(app), newAgentCommand(),
	)
	return root
}

func (a *app) resolve(cmd *cobra.Command) (err error) {
	_, passed := os.LookupEnv(nameVariable)
	a.nameInDoubt = !caller.RestoreVariables() && !passed
	// An empty --name is more likely an unset shell variable than a wish for the default.
	if a.name == "" && !cmd.Flags().Changed("name") {
		a.name = cmp.Or(os.Getenv(nameVariable), defaultName)
	}
	if err := spec.ValidateName(a.name); err != nil {
		return err
	}
	if a.places, err = home.FromEnvironment(); err != nil {
		return err
	}
	return a.checkMeant(cmd)
}

// exitCode ends raftup with a child's status and no message of its own.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// errInterrupted is why a command's context ends on a signal.
var errInterrupted = errors.New("interrupted")

// Main runs the command line and returns the exit code.
func Main() int {
	// Upstream's programs have put their flags here, and cobra would adopt them.
	pflag.CommandLine = pflag.NewFlagSet("raftup", pflag.ContinueOnError)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	go awaitInterrupt(notifyEnd(), cancel)
	root := NewCommand()
	root.SetArgs(commandLine())
	return report(root.ExecuteContext(ctx))
}

func report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "error:", printable.Lines(err.Error()))
	if errors.Is(err, errInterrupted) {
		return 130
	}
	return 1
}
