package cluster

import (
	"context"
	"os"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/spec"
)

// issue asks a control plane if this computer has no keys. With them, it works on a stopped cluster too.
func (c *Cluster) issue(ctx context.Context, grant identity.Grant) (kubeconfig.Entry, error) {
	if c.Spec.Detached {
		entry, err := keeperapi.Issue.Call(ctx, keeperapi.Connect(c.Folder), grant)
		entry.Name, entry.Server = c.Spec.Context(), c.Spec.Server()
		return entry, err
	}
	return c.keys().Entry(c.Spec, grant, time.Now())
}

func (c *Cluster) adminEntry(ctx context.Context) (kubeconfig.Entry, error) {
	users, err := c.keys().Users()
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	return c.issue(ctx, users.AdminGrant())
}

// entryFor opens the API to pods first, if it is for them.
func (c *Cluster) entryFor(ctx context.Context, internal bool) (kubeconfig.Entry, error) {
	entry, err := c.adminEntry(ctx)
	if err != nil || !internal || c.Spec.Detached {
		return entry, err
	}
	entry.Server = c.Spec.API.InternalURL()
	return entry, c.OpenAPIToPods(ctx)
}

// Kubeconfig returns a stand-alone kubeconfig with new credentials.
func (c *Cluster) Kubeconfig(ctx context.Context, internal bool) ([]byte, error) {
	entry, err := c.entryFor(ctx, internal)
	if err != nil {
		return nil, err
	}
	return kubeconfig.Encode(entry)
}

// KubeconfigRequest says how the cluster is written into a kubeconfig.
type KubeconfigRequest struct {
	// Path is empty for the file that kubectl would use.
	Path string
	// Internal gives the address for pods, and Use makes the context the current one.
	Internal, Use bool
}

// WriteKubeconfig merges new credentials into a file, and returns its path.
// It records the file before it writes it, so that delete always knows of it.
func (c *Cluster) WriteKubeconfig(ctx context.Context, request KubeconfigRequest) (string, error) {
	file, err := kubeconfig.Target(request.Path)
	if err != nil {
		return "", err
	}
	entry, err := c.entryFor(ctx, request.Internal)
	if err != nil {
		return "", err
	}
	return file.Path, c.mergeKubeconfig(file, entry, request.Use)
}

func (c *Cluster) mergeKubeconfig(file spec.KubeconfigFile, entry kubeconfig.Entry, makeCurrent bool) error {
	if err := kubeconfig.Check(file); err != nil {
		return err
	}
	if !slices.Contains(c.Spec.Kubeconfigs, file) {
		c.Spec.Kubeconfigs = append(c.Spec.Kubeconfigs, file)
		if err := c.Folder.Save(c.Spec); err != nil {
			return err
		}
	}
	return kubeconfig.Merge(file, entry, makeCurrent)
}

// removeFromKubeconfigs only warns, since a user's file must not block a deletion.
func (c *Cluster) removeFromKubeconfigs() {
	authority, err := os.ReadFile(c.keys().ClusterCertificate())
	if err != nil {
		return // The keys are made before the entries, and removed after them.
	}
	for _, file := range c.Spec.Kubeconfigs {
		if err := kubeconfig.Remove(file, kubeconfig.Entry{Name: c.Spec.Context(), CA: authority}); err != nil {
			c.report.Warnf("the context %s stays: %v", c.Spec.Context(), err)
		}
	}
}
