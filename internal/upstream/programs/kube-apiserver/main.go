// Package apiserver links kube-apiserver.
package apiserver

import (
	"context"
	"errors"
	_ "time/tzdata" // CronJob time zones

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/flagz"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/rest"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/version/verflag"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code. Upstream's own command gives no access to the server's configuration.
func Main() int {
	given := options.NewServerRunOptions()
	command := &cobra.Command{Use: nodefs.APIServer, Args: cobra.NoArgs, SilenceUsage: true}
	sections := given.Flags()
	given.Flagz = flagz.NamedFlagSetsReader{FlagSets: sections}
	global := sections.FlagSet("global")
	quick := global.Bool(nodefs.QuickStartFlag, false, "Store the default roles before serving, and have early requests wait until the server is ready.")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, command.Name(), logs.SkipLoggingConfigurationFlags())
	for _, section := range sections.FlagSets {
		command.Flags().AddFlagSet(section)
	}
	cliflag.SetUsageAndHelpFunc(command, sections, 0)

	command.PersistentPreRunE = func(*cobra.Command, []string) error {
		return given.GenericServerRunOptions.ComponentGlobalsRegistry.Set()
	}
	command.RunE = func(*cobra.Command, []string) error {
		ctx := server.SetupSignalContext()
		completed, err := complete(ctx, given, command)
		if err != nil {
			return err
		} else if *quick {
			return runQuickly(ctx, completed)
		}
		return app.Run(ctx, completed)
	}
	return kubemain.Run(command)
}

// complete does what upstream's command does between its flags and app.Run.
func complete(ctx context.Context, given *options.ServerRunOptions, command *cobra.Command) (completed options.CompletedOptions, err error) {
	verflag.PrintAndExitIfRequested()
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	if err := logsapi.ValidateAndApply(given.Logs, feature.DefaultFeatureGate); err != nil {
		return completed, err
	}
	cliflag.PrintFlags(command.Flags())
	if completed, err = given.Complete(ctx); err != nil {
		return completed, err
	}
	feature.DefaultMutableFeatureGate.AddMetrics()
	given.GenericServerRunOptions.ComponentGlobalsRegistry.AddMetrics()
	return completed, errors.Join(completed.Validate()...)
}
