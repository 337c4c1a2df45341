package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// Created is the outcome of Create.
type Created struct {
	Cluster *spec.Cluster `json:"cluster"`
	// Server and Context are empty after a dry run.
	Server  string `json:"server,omitempty"`
	Context string `json:"context,omitempty"`
	// Kubeconfig is the file that got the cluster's context, or empty if that failed.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// FromSpare is set if the cluster had been started beforehand.
	FromSpare bool `json:"fromSpare,omitempty"`
}

type creation struct {
	*Cluster
	request    *config.Request
	kubeconfig string
	// unplacedPorts are published on whatever host ports are free.
	unplacedPorts []spec.Port
	storeTokenKey func(identity.AuthorityDir) error
	build         kubebuild.Build
	// recipe is the request as it came, and origin the manifest of the snapshot that it names.
	recipe recipe
	origin snapshot.Manifest
}

func newCreation(folder home.Cluster, request *config.Request, report *progress.Reporter) *creation {
	return &creation{Cluster: &Cluster{Folder: folder, Spec: &request.Cluster, report: report}, request: request, storeTokenKey: identity.NewTokenKey()}
}

// Create makes a cluster and waits until it works. If it fails, it removes
// what it made, unless the request says to retain that.
// With a source, it is a copy of a snapshot's cluster, and Create also waits for the workloads.
func Create(ctx context.Context, state home.Home, request *config.Request, source Source, report *progress.Reporter) (Created, error) {
	return newCreation(state.Cluster(request.Cluster.Name), request, report).create(ctx, source)
}

func (c *creation) create(ctx context.Context, source Source) (_ Created, err error) {
	if c.recipe, err = recipeOf(c.Folder.Home, c.request, source); err != nil {
		return Created{}, err
	} else if source.Name != "" {
		return c.clone(ctx, source)
	}
	return c.run(ctx, c.steps, progress.Step{Run: c.checkName}, progress.Step{Title: "Checking this machine", Run: c.plan})
}

// run claims the name between the checks, which change nothing, and the steps. A spare that fits takes the place of those.
func (c *creation) run(ctx context.Context, steps func() []progress.Step, checks ...progress.Step) (Created, error) {
	if c.Folder.IsSpare() {
		checks = append(checks, progress.Step{Run: c.checkSpareMounts})
	}
	if err := c.report.Run(ctx, checks...); err != nil {
		return Created{}, err
	} else if c.request.DryRun {
		return Created{Cluster: c.Spec}, nil
	}
	if err := c.report.Run(ctx,
		progress.Step{Run: func(ctx context.Context) error { return c.obtainForSandboxes(ctx, c.build) }},
		progress.Step{Run: func(context.Context) error { return c.request.MakeMissingFolders() }},
		progress.Step{Run: c.removeLeftOver},
	); err != nil {
		return Created{}, err
	}
	stamp := c.stamp()
	fromSpare, vacant, err := c.takeSpare(ctx, stamp)
	// Only afterwards, so that they do not slow this one down.
	defer c.refill(vacant)
	if err == nil && !fromSpare {
		err = c.claimName(ctx)
	}
	if err != nil {
		return Created{}, err
	}
	defer c.Close()

	var all []progress.Step
	if !fromSpare {
		all = steps()
	}
	if c.Folder.IsSpare() {
		all = append(all, c.shelvingSteps(stamp)...)
	} else {
		all = append(all, progress.Step{Run: c.installAutostart}, progress.Step{Run: c.addToKubeconfig}, progress.Step{Run: c.markComplete})
	}
	limited, cancel := withTimeout(ctx, c.request.Timeout, len(c.Spec.Nodes))
	defer cancel()
	if err := c.report.Run(limited, all...); err != nil {
		ctx, cancel := patience.Afterwards(ctx)
		defer cancel()
		return Created{}, c.abandon(ctx, err)
	}
	return Created{Cluster: c.Spec, Server: c.Spec.Server(), Context: c.Spec.Context(), Kubeconfig: c.kubeconfig, FromSpare: fromSpare}, nil
}

func (c *creation) hasNetwork() bool {
	return !c.Spec.Network.CustomCNI || len(c.request.CNIManifests) > 0
}

func (c *creation) steps() []progress.Step {
	steps := []progress.Step{
		{Run: c.storeExecutable},
		{Run: func(context.Context) error { return c.makeAuthority() }},
		{Run: c.markFounders},
		{Title: "Starting the control plane", Run: c.boot},
		{Run: c.announceRegistry},
		{Run: c.installCNI},
	}
	steps = append(steps, c.readySteps(c.Spec.Nodes, c.hasNetwork())...)
	return append(steps, progress.Step{Run: c.awaitServiceAccount})
}

func (c *creation) storeExecutable(ctx context.Context) error {
	return c.storeRelease(ctx, c.Spec.Release)
}

// storeRelease takes the ID of this executable.
func (c *Cluster) storeRelease(ctx context.Context, id string) error {
	unlock, err := c.Folder.Home.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return release.Install(c.Folder.Home.ReleaseDir(id))
}

func (c *creation) makeAuthority() error {
	keys := c.keys()
	return errors.Join(keys.Ensure(time.Now()), c.storeTokenKey(keys))
}

func (c *creation) installCNI(ctx context.Context) error {
	if len(c.request.CNIManifests) == 0 {
		return nil
	}
	api, err := restConfig(c.Folder)
	if err != nil {
		return err
	}
	applier, err := apply.New(api)
	if err != nil {
		return err
	}
	for _, object := range c.request.CNIManifests {
		began := time.Now()
		if err := c.await(ctx, "the network plugin's kinds", c.Folder.Keeper(), func(ctx context.Context) error {
			err := applier.Apply(ctx, &object)
			// A kind that the same file defines takes a moment to be served.
			if err == nil || meta.IsNoMatchError(err) && time.Since(began) < 15*time.Second {
				return err
			}
			return final{fmt.Errorf("install the network plugin: %w", err)}
		}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) autostart() systemd.Autostart {
	executable := c.Folder.Home.ReleaseDir(c.Spec.Release) + "/" + release.Executable
	// AppArmor's profile goes by the path of the installed executable, which hands over to the cluster's.
	if installed, err := os.Executable(); err == nil && userns.Unprivileged() && userns.NeedsProfile() {
		executable = installed
	}
	return systemd.Autostart{
		Cluster:    c.Spec.Name,
		ID:         c.Spec.ID,
		Variables:  caller.LastingVariables(),
		Home:       string(c.Folder.Home),
		Executable: executable,
	}
}

func (c *creation) installAutostart(ctx context.Context) error {
	if !c.Spec.Autostart {
		return nil
	}
	return c.autostart().Install(ctx)
}

// addToKubeconfig only warns: a working cluster is worth keeping without it.
func (c *creation) addToKubeconfig(ctx context.Context) error {
	path, err := c.WriteKubeconfig(ctx, KubeconfigRequest{Path: c.request.Kubeconfig, Use: true})
	if err != nil {
		c.report.Warnf("the cluster is not in your kubeconfig: %v\nWhen that is mended, run `raftup write-config --name %s`.", err, c.Spec.Name)
		return nil
	}
	c.kubeconfig = path
	return nil
}

func (c *creation) markComplete(context.Context) error {
	c.Spec.Complete = true
	return c.Folder.Save(c.Spec)
}

func (c *creation) abandon(ctx context.Context, cause error) error {
	if c.request.Retain {
		return fmt.Errorf("%w\nThe cluster was kept. See `raftup status --name %[2]s` and `raftup node logs`, then `raftup delete --name %[2]s`", cause, c.Spec.Name)
	}
	undo := progress.Step{Title: "Removing what was made", Run: func(ctx context.Context) error { return c.destroy(ctx, 0) }}
	if err := c.report.Run(ctx, undo); err != nil {
		return errors.Join(cause, fmt.Errorf("removing the cluster failed too, so run `raftup delete --name %s`: %w", c.Spec.Name, err))
	}
	return cause
}
