package cli

import (
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeconfig finds credentials for the named cluster.
func (a *app) kubeconfig() (path, context string, err error) {
	_, err = os.Stat(a.folder().Kubeconfig())
	return a.folder().Kubeconfig(), "raftup-" + a.name, err
}

// restConfig is for commands that only use the API, and so need no root.
func (a *app) restConfig() (*rest.Config, error) {
	path, context, err := a.kubeconfig()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: path},
		&clientcmd.ConfigOverrides{CurrentContext: context},
	).ClientConfig()
}
