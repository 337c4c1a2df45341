package cluster

import (
	"cmp"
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
func Create(ctx context.Context, state home.Home, request *config.Request, source Source, report *progress.Reporter) (_ Created, err error) {
	c := newCreation(state.Cluster(request.Cluster.Name), request, report)
	if c.recipe, err = recipeOf(state, request, source); err != nil {
		return Created{}, err
	}
	if request.Timeout != 0 {
		// It covers a download and the reading of a snapshot's file too.
		var cancel context.CancelFunc
		ctx, cancel = patience.Limit(ctx, request.Timeout, 0)
		defer cancel()
	}
	cold := c.coldStart(source)
	defer cold.close()
	if err := report.Run(ctx, cold.checks...); err != nil {
		return Created{}, cmp.Or(context.Cause(ctx), err)
	} else if request.DryRun {
		return Created{Cluster: c.Spec}, nil
	} else if err := report.Run(ctx, c.preparations()...); err != nil {
		return Created{}, cmp.Or(context.Cause(ctx), err)
	}
	fromSpare, vacant, err := c.takeSpare(ctx)
	// Only afterwards, so that they do not slow this one down.
	defer c.refill(vacant)
	if err == nil && fromSpare {
		err = c.finish(ctx, c.lastSteps())
	} else if err == nil {
		err = c.claimAndFinish(ctx, cold.steps, c.lastSteps())
	}
	if err != nil {
		return Created{}, err
	}
	return Created{Cluster: c.Spec, Server: c.Spec.Server(), Context: c.Spec.Context(), Kubeconfig: c.kubeconfig, FromSpare: fromSpare}, nil
}

// coldStart is the making of a new cluster, or of a clone. Its checks change nothing, and its steps follow from them.
type coldStart struct {
	checks []progress.Step
	steps  func() []progress.Step
	close  func()
}

func (c *creation) coldStart(source Source) coldStart {
	if source.Name != "" {
		return (&cloning{creation: c, source: source}).coldStart()
	}
	return coldStart{checks: []progress.Step{{Run: c.checkName}, {Title: "Checking this machine", Run: c.plan}}, steps: c.steps, close: func() {}}
}

// preparations come between the checks and the claim of the name.
func (c *creation) preparations() []progress.Step {
	return []progress.Step{
		{Run: func(ctx context.Context) error { return c.obtainForSandboxes(ctx, c.build) }},
		{Run: func(context.Context) error { return c.request.MakeMissingFolders() }},
		{Run: c.removeLeftOver},
	}
}

// lastSteps give a working cluster to its user.
func (c *creation) lastSteps() []progress.Step {
	return []progress.Step{{Run: c.installAutostart}, {Run: c.addToKubeconfig}, {Run: c.markComplete}}
}

func (c *creation) claimAndFinish(ctx context.Context, steps func() []progress.Step, last []progress.Step) error {
	if err := c.claimName(ctx); err != nil {
		return err
	}
	return c.finish(ctx, append(steps(), last...))
}

// finish runs the steps of a cluster that has its name, and removes the cluster if one fails.
func (c *creation) finish(ctx context.Context, steps []progress.Step) error {
	defer c.Close()
	limited, cancel := withTimeout(ctx, c.request.Timeout, len(c.Spec.Nodes))
	defer cancel()
	if err := c.report.Run(limited, steps...); err != nil {
		ctx, cancel := patience.Afterwards(ctx)
		defer cancel()
		return c.abandon(ctx, err)
	}
	return nil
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
