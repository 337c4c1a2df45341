// Package kubeconfig keeps a cluster's entries in the user's kubeconfig.
package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"raftup.dev/raftup/internal/state/spec"
)

// Entry is what a client needs to reach one cluster. Certificates and the key are PEM.
type Entry struct {
	// Name is that of the context, the cluster and the user.
	Name   string
	Server string
	// Namespace is empty to leave it to the user.
	Namespace     string
	CA, Cert, Key []byte
}

// Encode returns a kubeconfig that holds only the entry.
func Encode(entry Entry) ([]byte, error) {
	config := api.NewConfig()
	entry.addTo(config)
	config.CurrentContext = entry.Name
	return clientcmd.Write(*config)
}

// Merge adds the entry to the file, in place of any of the same name. Its
// context becomes the current one if asked, or if the file has none.
func Merge(file spec.KubeconfigFile, entry Entry, makeCurrent bool) error {
	return edit(file, func(config *api.Config) {
		entry.addTo(config)
		if makeCurrent || config.CurrentContext == "" {
			config.CurrentContext = entry.Name
		}
	})
}

// Refresh stores new credentials, if the file still has this cluster's entries.
func Refresh(file spec.KubeconfigFile, entry Entry) error {
	return editOwn(file, entry, func(config *api.Config) {
		if user := config.AuthInfos[entry.Name]; user != nil {
			user.ClientCertificate, user.ClientKey = "", ""
			user.ClientCertificateData, user.ClientKeyData = entry.Cert, entry.Key
		}
	})
}

// Move is Refresh, and stores the server's address too.
func Move(file spec.KubeconfigFile, entry Entry) error { return editOwn(file, entry, entry.addTo) }

// Remove takes this cluster's entries out of the file. It leaves those of
// another cluster with the same name, which has another CA.
func Remove(file spec.KubeconfigFile, entry Entry) error {
	return editOwn(file, entry, func(config *api.Config) {
		name := entry.Name
		delete(config.Clusters, name)
		delete(config.AuthInfos, name)
		delete(config.Contexts, name)
		if config.CurrentContext == name {
			config.CurrentContext = ""
		}
	})
}

// Check reports why Merge would fail, and changes nothing.
func Check(file spec.KubeconfigFile) error {
	return asOwner(file, func(path string) error {
		if _, err := load(path); err != nil {
			return err
		}
		return checkWritable(path)
	})
}

// editOwn applies a change only to a file that has the entry's cluster.
func editOwn(file spec.KubeconfigFile, entry Entry, change func(*api.Config)) error {
	// Looking first keeps the lock from making the folder of a file that is gone.
	found := false
	err := asOwner(file, func(path string) error {
		config, err := load(path)
		found = err == nil && entry.isIn(config)
		return err
	})
	if !found {
		return err
	}
	return edit(file, func(config *api.Config) {
		if entry.isIn(config) {
			change(config)
		}
	})
}

func (e Entry) isIn(config *api.Config) bool {
	cluster := config.Clusters[e.Name]
	return cluster != nil && len(e.CA) > 0 &&
		bytes.Equal(bytes.TrimSpace(cluster.CertificateAuthorityData), bytes.TrimSpace(e.CA))
}

func (e Entry) addTo(config *api.Config) {
	name := e.Name
	context := &api.Context{Cluster: name, AuthInfo: name, Namespace: e.Namespace}
	if old := config.Contexts[name]; old != nil && e.isIn(config) {
		context.Namespace = old.Namespace
	}
	config.Contexts[name] = context
	config.Clusters[name] = &api.Cluster{Server: e.Server, CertificateAuthorityData: e.CA}
	config.AuthInfos[name] = &api.AuthInfo{ClientCertificateData: e.Cert, ClientKeyData: e.Key}
}

// ErrNotFound means that none of the caller's kubeconfigs has the cluster.
var ErrNotFound = errors.New("no kubeconfig has this cluster")

// Find returns the first of the caller's kubeconfigs that has one of a cluster's possible contexts, and which.
func Find(cluster string, contexts ...string) (path, context string, err error) {
	var unreadable error
	for _, file := range searchPath() {
		err := asOwner(file, func(resolved string) error {
			config, err := load(resolved)
			for _, candidate := range contexts {
				if err == nil && path == "" && config.Contexts[candidate] != nil {
					path, context = file.Path, candidate
				}
			}
			return err
		})
		if path != "" {
			return path, context, nil
		}
		unreadable = errors.Join(unreadable, err)
	}
	missing := fmt.Errorf("%w (context %s): add it with `raftup write-config --name %s`, or make the cluster with `raftup create`",
		ErrNotFound, contexts[0], cluster)
	return "", "", errors.Join(missing, unreadable)
}
