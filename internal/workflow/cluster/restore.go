package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/snapshot"
)

// restoring makes a clone in the cluster's twin folder, and swaps the two. So
// whenever it is cut short, the cluster is whole: as it was, or as in the snapshot.
type restoring struct {
	*cloning
	current *Cluster
	// halted is set once a cluster that ran is being ended, and swapped while the clone has its place.
	halted, swapped bool
	unlocks         []func()
}

// RestoreSnapshot puts the cluster back to a snapshot, and starts it. If that fails, the cluster is as it was.
func (c *Cluster) RestoreSnapshot(ctx context.Context, source Source, timeout time.Duration, confirm Confirm) error {
	twin := &Cluster{Folder: c.Folder.Twin(), report: c.report}
	r := &restoring{current: c, cloning: &cloning{creation: &creation{Cluster: twin}, source: source}}
	defer r.close()
	if err := c.report.Run(ctx,
		progress.Step{Title: "Checking the snapshot", Run: r.openSnapshot},
		progress.Step{Run: r.plan},
		progress.Step{Run: func(context.Context) error { return c.confirmLoss(confirm) }},
		progress.Step{Run: r.clearEarlierAttempt},
	); err != nil {
		return err
	}
	limited, cancel := withTimeout(ctx, timeout, len(r.Spec.Nodes))
	defer cancel()
	steps := []progress.Step{{Title: "Copying the snapshot", Run: r.fillTwin}, {Run: r.swap}}
	steps = append(append(steps, r.bootSteps()...), progress.Step{Run: func(context.Context) error { return disk.RemoveFile(c.Folder.UnprovenFile()) }})
	if err := c.report.Run(limited, steps...); err != nil {
		ctx, cancel := patience.Afterwards(ctx)
		defer cancel()
		return r.undo(ctx, err)
	}
	c.Spec = r.Spec
	r.syncing.Go(func() error { return c.discardTwin(limited) })
	err := c.report.Run(limited, progress.Step{Run: c.bindUsers}, progress.Step{Title: "Waiting for the workloads", Run: r.awaitWorkloads})
	if err := errors.Join(err, r.syncing.Wait()); err != nil {
		return fmt.Errorf("the cluster has been restored and runs, but: %w", err)
	}
	return nil
}

func (r *restoring) close() {
	r.closeSnapshot()
	for _, unlock := range r.unlocks {
		unlock()
	}
}

func (r *restoring) plan(ctx context.Context) error {
	if r.current.Spec.Replicated {
		return snapshot.ErrReplicated
	}
	if machines := r.current.Spec.Machines; len(machines) > 0 {
		return fmt.Errorf("no snapshot holds what is on enrolled machines: first run `raftup unenroll %s`, or make a clone with `raftup create --from`", machines[0].Name)
	}
	check := r.current.checkStart
	if r.current.Running() {
		check = r.current.ensureRelease // All else shows in that it runs.
	}
	if err := check(ctx); err != nil {
		return err
	}
	rewound, err := r.snapshot.Rewind(*r.current.Spec)
	if err != nil {
		return fmt.Errorf("the cluster's ports and mounts do not fit the snapshot, so change them first: %w", err)
	}
	for _, warning := range rewound.Warnings {
		r.report.Warnf("%s", warning)
	}
	r.Spec = &rewound.Cluster
	build, err := r.adoptBuild(ctx, r.Spec, kubebuild.Wish{})
	if err != nil {
		return err
	}
	if err := r.obtainForSandboxes(ctx, build); err != nil {
		return err
	}
	return r.checkNodes(r.Spec.Nodes)
}

// clearEarlierAttempt first undoes one that was killed after its swap, so that a second failure cannot cost the cluster.
func (r *restoring) clearEarlierAttempt(ctx context.Context) error {
	c := r.current
	if c.Folder.Unproven() {
		if err := c.swapBack(ctx); err != nil {
			return err
		}
		earlier, err := c.Folder.Load()
		if err != nil {
			return err
		}
		c.Spec = earlier
		// Its lock has gone with its folder.
		if err := r.hold(ctx, c.Folder.Lock); err != nil {
			return err
		}
	}
	return c.discardTwin(ctx)
}

// hold keeps a lock until the command ends.
func (r *restoring) hold(ctx context.Context, lock func(context.Context) (func(), error)) error {
	unlock, err := lock(ctx)
	if err == nil {
		r.unlocks = append(r.unlocks, unlock)
	}
	return err
}

func (r *restoring) fillTwin(ctx context.Context) error {
	if err := errors.Join(disk.MakeFolder(r.Folder.Dir, 0o700), disk.WriteFile(r.Folder.UnprovenFile(), nil, 0o600)); err != nil {
		return err
	}
	// A lock goes with its folder, and after the swap this one is the cluster's.
	if err := r.hold(ctx, r.Folder.Lock); err != nil {
		return err
	}
	// The cluster keeps its authorities, and so its users' kubeconfigs stay valid.
	if err := r.copySnapshot(ctx, func() (snapshot.CloneKeys, error) { return r.makeNodeKeys(r.current.Folder.AuthorityDir()) }); err != nil {
		return err
	}
	return r.inheritVolumes(r.current.Folder)
}

func (r *restoring) swap(ctx context.Context) error {
	live := r.current.Folder
	return r.report.Run(ctx,
		// load-image works without the cluster's lock.
		progress.Step{Run: func(ctx context.Context) error { return r.hold(ctx, store.Store(live.ImagesDir()).Lock) }},
		progress.Step{Run: r.current.thaw},
		progress.Step{Run: func(ctx context.Context) error {
			r.halted = r.current.Running()
			return r.current.halt(ctx, syscall.SIGKILL)
		}},
		progress.Step{Run: func(ctx context.Context) error {
			return errors.Join(live.LinkOwnFiles(ctx, r.Folder), r.Folder.Save(r.Spec), r.syncing.Wait())
		}},
		progress.Step{Run: func(context.Context) error {
			err := disk.Exchange(live.Dir, live.Twin().Dir)
			if _, refused := errors.AsType[*os.LinkError](err); !refused {
				r.Folder, r.swapped, r.booted = live, true, time.Now()
			}
			return err
		}},
	)
}

func (r *restoring) undo(ctx context.Context, cause error) error {
	_ = r.syncing.Wait() // What it syncs is about to go.
	c := r.current
	if r.swapped {
		if err := c.report.Run(ctx, progress.Step{Title: "Putting the cluster back as it was", Run: c.swapBack}); err != nil {
			return errors.Join(cause, fmt.Errorf("undoing that failed too: %w", err), c.wayBack())
		}
	}
	// This makes room for the start.
	c.tidyTwin(ctx)
	if r.halted {
		if err := c.report.Run(ctx, progress.Step{Title: "Starting it again", Run: c.startAgain}); err != nil {
			cause = errors.Join(cause, fmt.Errorf("it did not start again, so run `raftup start --name %s`: %w", c.Spec.Name, err))
		}
	}
	return fmt.Errorf("the cluster is as it was, since restoring failed: %w", cause)
}

// startAgain starts the nodes that were not stopped on purpose.
func (c *Cluster) startAgain(ctx context.Context) error {
	if c.Spec.ControlPlane().Stopped {
		return c.launch(ctx)
	}
	if err := c.boot(ctx); err != nil {
		return err
	}
	return c.awaitNodes(ctx, c.Spec.Started(), !c.Spec.Network.CustomCNI)
}
