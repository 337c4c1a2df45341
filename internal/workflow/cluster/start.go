package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/spec"
)

// Start starts a cluster with all its nodes, however it stopped, and waits until
// it works. If the cluster does not come up, it stays as it is, to be looked at.
func (c *Cluster) Start(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := withTimeout(ctx, timeout, len(c.Spec.Nodes))
	defer cancel()
	c.tidyTwin(ctx)
	steps := []progress.Step{
		{Run: c.wakeToServe},
		{Run: c.freeDeadFiles},
		{Run: c.checkStart},
		{Run: func(ctx context.Context) error { return c.setStopped(ctx, spec.Names(c.Spec.Nodes), false) }},
		{Title: "Starting the control plane", Run: c.boot},
	}
	if err := c.report.Run(ctx, append(steps, c.readySteps(c.Spec.Nodes, !c.Spec.Network.CustomCNI)...)...); err != nil {
		return errors.Join(err, c.wayBack())
	}
	if err := c.bindUsers(ctx); err != nil {
		return err
	}
	// A restore that was killed has now come to its end.
	defer c.tidyTwin(ctx)
	return disk.RemoveFile(c.Folder.UnprovenFile())
}

func (c *Cluster) checkStart(ctx context.Context) error {
	if c.Running() {
		return nil
	}
	if err := errors.Join(c.checkNodes(c.Spec.Nodes), c.checkStoredPorts(), c.checkAuthority(time.Now()), c.examine(len(c.Spec.Nodes))); err != nil {
		return err
	}
	if err := c.ensureRelease(ctx); err != nil {
		return err
	}
	return c.ensureBuilds(ctx)
}

// boot starts the cluster with new certificates, unless it runs, and waits for its API.
func (c *Cluster) boot(ctx context.Context) error {
	if !c.Running() {
		if err := identity.RenewKubeconfigs(c.Folder, c.Spec, func(err error) { c.report.Warnf("%v", err) }); err != nil {
			return err
		}
		if err := c.launch(ctx); err != nil {
			return err
		}
	}
	if err := c.applyAt(ctx, keeperapi.Connect(c.Folder), keeperapi.Change{Cluster: c.Spec}); err != nil {
		return err
	}
	return c.awaitControlPlane(ctx)
}

// readySteps wait for nodes to take pods. Without a pod network they can only register.
func (c *Cluster) readySteps(nodes []spec.Node, hasNetwork bool) []progress.Step {
	title := fmt.Sprintf("Waiting for %d nodes", len(nodes))
	if len(nodes) == 1 {
		title = "Waiting for " + nodes[0].Name
	}
	steps := []progress.Step{{Title: title, Run: func(ctx context.Context) error { return c.awaitNodes(ctx, nodes, hasNetwork) }}}
	if c.Spec.Replicated {
		steps = append(steps, progress.Step{Title: "Waiting for etcd's members", Run: func(ctx context.Context) error { return c.awaitMembers(ctx, nodes) }})
	}
	if hasNetwork {
		steps = append(steps, progress.Step{Title: "Waiting for cluster DNS", Run: func(ctx context.Context) error { return c.awaitDNS(ctx, nodes) }})
	}
	return steps
}
