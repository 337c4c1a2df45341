package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

// AddNodes adds workers to a running cluster, waits for them, and returns
// their names. If they do not become ready, it removes them again.
func (c *Cluster) AddNodes(ctx context.Context, count int, settings spec.NodeSettings, timeout time.Duration) ([]string, error) {
	if count < 1 {
		return nil, fmt.Errorf("cannot add %d nodes: give a --count of 1 or more", count)
	}
	if err := errors.Join(c.requireControlPlane(), spec.ValidateWorkers(min(count, spec.MaxWorkers+1)+len(c.Spec.WithRole(spec.Worker)))); err != nil {
		return nil, err
	}
	added := c.newWorkers(count, settings)
	if err := errors.Join(c.checkNodes(added), c.examine(count)); err != nil {
		return nil, err
	}
	names := spec.Names(added)
	limited, cancel := withTimeout(ctx, timeout, count)
	defer cancel()
	if err := c.update(limited, func(cluster *spec.Cluster) error {
		cluster.Nodes = append(cluster.Nodes, added...)
		return cluster.AssignAddresses()
	}); err != nil {
		c.clearTraces(ctx, names)
		return nil, err
	}
	if err := c.report.Run(limited, c.readySteps(added, !c.Spec.Network.CustomCNI)...); err != nil {
		undo := progress.Step{Title: "Removing what was added", Run: func(ctx context.Context) error { return c.dropNodes(ctx, names) }}
		ctx, cancel := patience.Afterwards(ctx)
		defer cancel()
		return nil, errors.Join(err, c.report.Run(ctx, undo))
	}
	return names, nil
}

// clearTraces removes what the keeper made for nodes before their addition was
// taken back. What it cannot remove is harmless, and the next node of that name takes it over.
func (c *Cluster) clearTraces(ctx context.Context, names []string) {
	ctx, cancel := patience.Afterwards(ctx)
	defer cancel()
	for _, name := range names {
		if _, err := os.Stat(string(c.Folder.Node(name))); err == nil && !c.Folder.Sandbox(name).Running() {
			_ = errors.Join(c.unregister(ctx, name), disk.RemoveTree(string(c.Folder.Node(name))))
		}
	}
}

// newWorkers numbers on from the highest worker, so that a gap's name is not taken for the node that left it.
func (c *Cluster) newWorkers(count int, settings spec.NodeSettings) []spec.Node {
	highest := c.Spec.HighestWorker()
	workers := make([]spec.Node, count)
	for i := range workers {
		workers[i] = spec.Node{Name: c.Spec.WorkerName(highest + 1 + i), Role: spec.Worker, NodeSettings: settings}
	}
	return workers
}

func (c *Cluster) requireControlPlane() error {
	stopped := spec.Names(slices.DeleteFunc(c.Spec.ControlPlanes(), func(node spec.Node) bool { return !node.Stopped }))
	if len(stopped) > 0 && c.Running() && !c.Spec.MayHaveQuorum() {
		problem := "the control plane is stopped: start it"
		if len(c.Spec.ControlPlanes()) > 1 {
			problem = "too many control planes are stopped for etcd to have a quorum: start them"
		}
		return fmt.Errorf("%s with `raftup node start %s --name %s`", problem, strings.Join(stopped, " "), c.Spec.Name)
	}
	return c.Folder.RequireRunning()
}

// StartNodes starts stopped nodes, and waits for them unless the control plane is down.
func (c *Cluster) StartNodes(ctx context.Context, names []string, timeout time.Duration) error {
	if err := c.Folder.RequireRunning(); err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, timeout, len(names))
	defer cancel()
	if err := c.setStopped(ctx, names, false); err != nil || !c.Spec.MayHaveQuorum() {
		return err
	}
	started := slices.DeleteFunc(c.Spec.Started(), func(node spec.Node) bool { return !slices.Contains(names, node.Name) })
	return c.report.Run(ctx, c.readySteps(started, !c.Spec.Network.CustomCNI)...)
}

func (c *Cluster) setStopped(ctx context.Context, names []string, stopped bool) error {
	return c.update(ctx, func(cluster *spec.Cluster) error {
		for _, name := range names {
			node, err := cluster.Node(name)
			if err != nil {
				return err
			}
			node.Stopped = stopped
		}
		return nil
	})
}
