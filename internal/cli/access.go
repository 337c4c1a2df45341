package cli

import (
	"errors"
	"io/fs"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/state/home"
)

// kubeconfig finds credentials for the named cluster: its own for root, and otherwise the user's.
func (a *app) kubeconfig() (path, context string, err error) {
	folder := a.folder()
	if _, err := os.Stat(folder.Kubeconfig()); err == nil {
		return folder.Kubeconfig(), kubeconfig.ContextName(a.name), folder.RequireRunning()
	}
	path, context, err = kubeconfig.Find(a.name)
	if _, statErr := os.Stat(folder.Dir); errors.Is(err, kubeconfig.ErrNotFound) && errors.Is(statErr, fs.ErrNotExist) {
		err = &home.NotFoundError{Name: a.name}
	}
	return path, context, err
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
