package cluster

import (
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/state/spec"
)

func (c *Cluster) adminEntry() (kubeconfig.Entry, error) {
	return identity.AuthorityDir(c.Folder.AuthorityDir()).AdminEntry(c.Spec, time.Now())
}

// Kubeconfig returns a stand-alone kubeconfig with new credentials.
func (c *Cluster) Kubeconfig() ([]byte, error) {
	entry, err := c.adminEntry()
	if err != nil {
		return nil, err
	}
	return kubeconfig.Encode(entry)
}

// WriteKubeconfig merges new credentials into a file, or with no path into
// the one that kubectl would use. It returns the file's path.
func (c *Cluster) WriteKubeconfig(path string) (string, error) {
	file, err := kubeconfig.Target(path)
	if err != nil {
		return "", err
	}
	return file.Path, c.mergeKubeconfig(file, false)
}

// mergeKubeconfig records the file before it writes it, so that delete always knows of it.
func (c *Cluster) mergeKubeconfig(file spec.KubeconfigFile, makeCurrent bool) error {
	entry, err := c.adminEntry()
	if err != nil {
		return err
	}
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
	entry, err := c.adminEntry()
	if err != nil {
		return // The keys are made before the entries, and removed after them.
	}
	for _, file := range c.Spec.Kubeconfigs {
		if err := kubeconfig.Remove(file, entry); err != nil {
			c.report.Warnf("the context %s stays: %v", kubeconfig.ContextName(c.Spec.Name), err)
		}
	}
}
