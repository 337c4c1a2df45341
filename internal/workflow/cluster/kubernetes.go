package cluster

import (
	"context"
	"fmt"
	"runtime"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// This file decides which Kubernetes a cluster runs, and gets its programs.

func (c *Cluster) builds() kubebuild.Store { return kubebuild.Store(c.Folder.Home.BuildsDir()) }

// chooseBuild returns what this executable would run on a cluster's data. Without a wish, a version that was chosen stays.
func (c *Cluster) chooseBuild(ctx context.Context, data *spec.Cluster, wish kubebuild.Wish) (build kubebuild.Build, err error) {
	switch {
	case wish.Given():
		build, err = c.builds().Choose(ctx, wish)
	case data.KubernetesBuild != "":
		build, err = kubebuild.Recall(data.KubernetesBuild, wish)
	case data.KubernetesPinned && kubebuild.Minor(data.KubernetesVersion) != kubebuild.Minor(kubebuild.BuiltIn().Version):
		// It was built into an earlier release.
		build, err = kubebuild.Recall(data.KubernetesVersion, wish)
	default:
		build = kubebuild.BuiltIn()
	}
	if err != nil || data.KubernetesVersion == "" {
		return build, err
	}
	return build, kubebuild.CheckStep(data.KubernetesVersion, build.Version)
}

// adoptBuild is chooseBuild for a description that no node runs yet.
func (c *Cluster) adoptBuild(ctx context.Context, cluster *spec.Cluster, wish kubebuild.Wish) (kubebuild.Build, error) {
	build, err := c.chooseBuild(ctx, cluster, wish)
	if err == nil {
		cluster.KubernetesVersion, cluster.KubernetesBuild = build.Version, build.ID
		cluster.KubernetesPinned = cluster.KubernetesPinned || wish.Given()
	}
	return build, err
}

// obtain shows a step only if there is something to get.
func (c *Cluster) obtain(ctx context.Context, build kubebuild.Build, architecture string, programs []string) error {
	step := progress.Step{Run: func(ctx context.Context) error {
		return c.builds().Obtain(ctx, build, architecture, programs, func(name string, got, total int64) {
			patience.Advanced(ctx)
			if total > 0 {
				c.report.Detail("%s, %d of %d MiB", name, got>>20, total>>20)
			}
		})
	}}
	if !c.builds().Has(build.ID, architecture, programs) {
		step.Title = fmt.Sprintf("Getting Kubernetes %s", build.Version)
	}
	return c.report.Run(ctx, step)
}

func (c *Cluster) obtainForSandboxes(ctx context.Context, build kubebuild.Build) error {
	return c.obtain(ctx, build, runtime.GOARCH, kubebuild.Programs)
}

// ensureBuilds fetches again what has gone from the state folder.
func (c *Cluster) ensureBuilds(ctx context.Context) error {
	for _, node := range c.Spec.Nodes {
		if id := c.Spec.Effective(node).Software.Build; !c.builds().Has(id, runtime.GOARCH, kubebuild.Programs) {
			build, err := kubebuild.Recall(id, kubebuild.Wish{})
			if err != nil {
				return err
			}
			if err := c.obtainForSandboxes(ctx, build); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkNotNewer refuses objects that this executable would rewrite without the fields that it does not know.
func checkNotNewer(version string) error {
	if builtIn := kubebuild.BuiltIn().Version; kubebuild.Minor(version) == 0 || kubebuild.Minor(version) > kubebuild.Minor(builtIn) {
		return kubebuild.CheckStep(version, builtIn)
	}
	return nil
}
