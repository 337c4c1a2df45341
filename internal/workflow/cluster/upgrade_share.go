package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// sharePrograms gives every control plane of a detached cluster what the machines will fetch.
func (u *Upgrade) sharePrograms(ctx context.Context) error {
	c := u.cluster
	if !c.Spec.Detached {
		return nil
	}
	return c.report.Run(ctx, progress.Step{Title: "Sending the programs to the control planes", Run: u.limited(func(ctx context.Context) error {
		if c.Spec.Release != u.target.Release || c.Spec.Upgrading {
			if err := c.share(ctx, filepath.Join(c.Folder.Home.ReleaseDir(u.target.Release), release.Executable), keeperapi.ReleasePath+u.target.Release); err != nil {
				return fmt.Errorf("%w\nThis executable must be one for the control planes' architecture", err)
			}
		}
		var architectures []string
		for _, node := range u.registered {
			architectures = append(architectures, node.Status.NodeInfo.Architecture)
		}
		for _, architecture := range slices.Compact(slices.Sorted(slices.Values(architectures))) {
			if err := c.ShareBuild(ctx, u.target.Build, architecture); err != nil {
				return err
			}
		}
		return nil
	})})
}

// ShareBuild gives every control plane of a detached cluster the programs that this computer has of a build.
func (c *Cluster) ShareBuild(ctx context.Context, id, architecture string) error {
	for _, name := range kubebuild.Programs {
		if !c.Spec.Detached || id == "" || !c.builds().Has(id, architecture, []string{name}) {
			continue
		}
		if err := c.share(ctx, c.builds().Path(id, architecture, name), keeperapi.BuildPath+path.Join(id, architecture, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) share(ctx context.Context, program, to string) error {
	for _, machine := range c.Spec.ControlPlaneMachines() {
		file, err := os.Open(program)
		if err == nil {
			err = errors.Join(keeperapi.Transfer(ctx, keeperapi.ConnectTo(c.Folder, machine), http.MethodPut, to, file, io.Discard), file.Close())
		}
		if err != nil {
			return fmt.Errorf("send %s to %s: %w", filepath.Base(program), machine.Name, err)
		}
	}
	return nil
}

// announce is switchKeeper for a detached cluster. Each machine's Host holds it on what it runs.
func (u *Upgrade) announce(ctx context.Context) error {
	return u.cluster.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Release, cluster.KubernetesBuild, cluster.Upgrading = u.target.Release, u.target.Build, true
		cluster.KubernetesPinned = cluster.KubernetesPinned || u.request.Kubernetes.Given()
		return nil
	})
}
