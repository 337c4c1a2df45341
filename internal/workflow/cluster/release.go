package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// ensureRelease leaves a cluster on its own executable, however old. If that is
// gone, as from a folder that was copied alone, this one takes over for good.
func (c *Cluster) ensureRelease(ctx context.Context) error {
	state := c.Folder.Home
	// Held until the description names the new copy, which could otherwise be pruned.
	unlock, err := state.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	missing := state.ReleaseDir(c.Spec.Release)
	if _, err := os.Stat(missing); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	build, err := c.chooseBuild(ctx, c.Spec, kubebuild.Wish{})
	if err := errors.Join(err, checkFormats(ctx, c.Folder, c.Spec)); err != nil {
		return fmt.Errorf("the raftup that cluster %q ran is not in %s, and this one cannot take its place:\n%w", c.Folder.Name, missing, err)
	}
	own, err := release.ID()
	if err != nil {
		return err
	}
	if err := release.Install(state.ReleaseDir(own)); err != nil || own == c.Spec.Release {
		return err
	}
	c.report.Warnf("the raftup that cluster %q ran, with Kubernetes %s, is not in %s. From now on it runs raftup %s, with Kubernetes %s.",
		c.Folder.Name, c.Spec.KubernetesVersion, missing, release.Version().Raftup, build.Version)
	runEverywhere(c.Spec, own, build)
	c.renewAutostart(ctx)
	return c.Folder.Save(c.Spec)
}

// runEverywhere gives all the sandboxes of a stopped cluster the same programs.
func runEverywhere(cluster *spec.Cluster, release string, build kubebuild.Build) {
	cluster.Release, cluster.KubernetesVersion, cluster.KubernetesBuild = release, build.Version, build.ID
	for i := range cluster.Nodes {
		cluster.Nodes[i].Software = spec.Software{}
	}
}

// renewAutostart follows a change of release, since the unit names the executable.
func (c *Cluster) renewAutostart(ctx context.Context) {
	if !c.Spec.Autostart {
		return
	}
	if err := c.autostart().Install(ctx); err != nil {
		c.report.Warnf("the cluster will not start at boot: %v", err)
	}
}

// checkAuthority says at once what would otherwise show as TLS errors in every log.
func (c *Cluster) checkAuthority(now time.Time) error {
	authority, err := c.keys().Cluster()
	if err != nil {
		return fmt.Errorf("read the cluster's certificate authority: %w", err)
	}
	switch from, until := authority.Certificate.NotBefore, authority.Certificate.NotAfter; {
	case now.Before(from):
		return fmt.Errorf("this machine's clock says %s, and the cluster's certificate authority is valid from %s: set the clock",
			now.UTC().Format(time.RFC3339), from.UTC().Format(time.RFC3339))
	case now.After(until):
		return fmt.Errorf("the cluster's certificate authority expired on %s: if this machine's clock is right, make a new cluster. The old one's volumes are in %s",
			until.Format(time.DateOnly), c.Folder.NodesDir())
	}
	return nil
}
