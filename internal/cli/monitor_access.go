package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/state/spec"
)

// monitorAccess chooses the cluster to watch, which need not be one of raftup's.
type monitorAccess struct{ kubeconfig, context string }

// connect returns the credentials and the cluster's likely name. What the user
// names comes first, then a pod's own cluster, the default cluster, and kubectl's.
func (m monitorAccess) connect(cmd *cobra.Command, app *app) (*rest.Config, string, error) {
	if m.kubeconfig != "" || m.context != "" {
		return m.fromKubeconfig()
	}
	if namesCluster(cmd) {
		config, err := app.restConfig()
		return config, app.name, err
	}
	if config, err := rest.InClusterConfig(); !errors.Is(err, rest.ErrNotInCluster) {
		return config, "kubernetes", err
	}
	if config, err := app.restConfig(); err == nil {
		return config, app.name, nil
	}
	return m.fromKubeconfig()
}

// namesCluster reports whether the user chose one of raftup's clusters.
func namesCluster(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("name") || os.Getenv(nameVariable) != ""
}

func (m monitorAccess) fromKubeconfig() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = m.kubeconfig
	file, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	name := cmp.Or(m.context, file.CurrentContext)
	if name == "" {
		return nil, "", errors.New("found no cluster to watch: make one with `raftup create`, or choose one with --name, --kubeconfig or --context")
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("use context %q of the kubeconfig: %w", name, err)
	}
	return config, strings.TrimPrefix(file.Contexts[name].Cluster, new(spec.Cluster).Context()), nil
}
