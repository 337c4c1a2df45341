package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/volume/manage"
	"raftup.dev/raftup/internal/volume/specfile"
)

// volumeApp is what the volume commands share.
type volumeApp struct {
	*app
	namespace string
	timeout   time.Duration
}

func newVolumeCommand(app *app) *cobra.Command {
	volumes := &volumeApp{app: app}
	cmd := &cobra.Command{
		Use:   "volume",
		Short: "Manage volumes on the nodes' own disks",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVarP(&volumes.namespace, "namespace", "n", metav1.NamespaceDefault, "the volume's namespace")
	cmd.AddCommand(
		newVolumeInitCommand(), newVolumeCreateCommand(volumes), newVolumeRegisterCommand(volumes),
		newVolumeListCommand(volumes), newVolumeStatusCommand(volumes),
		newVolumeResizeCommand(volumes), newVolumeExportCommand(volumes), newVolumeImportCommand(volumes), newVolumeDeleteCommand(volumes),
	)
	return cmd
}

func (a *volumeApp) addTimeoutFlag(cmd *cobra.Command) { bindTimeoutFlag(cmd, &a.timeout, whenStalled) }

func (a *volumeApp) client() (*manage.Client, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	client, err := manage.NewClient(config)
	client.Timeout = a.timeout
	return client, err
}

func (a *volumeApp) find(ctx context.Context, name string) (*manage.Client, *v1.HostVolume, error) {
	client, err := a.client()
	if err != nil {
		return nil, nil, err
	}
	hv, err := client.Get(ctx, a.namespace, specfile.ObjectName(name))
	return client, hv, err
}

// runVolumeStep shows what a workflow is waiting for.
func runVolumeStep(cmd *cobra.Command, client *manage.Client, title string, run func(context.Context) error) error {
	reporter := reporter(cmd)
	client.Progress = func(state string) { reporter.Detail("%s", state) }
	return reporter.Run(cmd.Context(), progress.Step{Title: title, Run: run})
}
