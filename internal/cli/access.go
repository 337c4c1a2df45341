package cli

import (
	"errors"
	"io/fs"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// kubeconfig finds credentials for the named cluster: its own for its owner, and otherwise the user's.
func (a *app) kubeconfig() (path, context string, err error) {
	folder := a.folder()
	if cluster, err := folder.Load(); err == nil && exists(folder.Kubeconfig()) {
		return folder.Kubeconfig(), cluster.Context(), folder.RequireRunning()
	}
	contexts := []string{(&spec.Cluster{Name: a.name}).Context()}
	// Without a folder of that name, such a context would be kind's own.
	if exists(folder.Dir) {
		contexts = append(contexts, (&spec.Cluster{Name: a.name, KindNames: true}).Context())
	}
	path, context, err = kubeconfig.Find(a.name, contexts...)
	if _, statErr := os.Stat(folder.Dir); errors.Is(err, kubeconfig.ErrNotFound) && errors.Is(statErr, fs.ErrNotExist) {
		err = &home.NotFoundError{Name: a.name}
	}
	return path, context, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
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
