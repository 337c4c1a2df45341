package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

// RemoveNodes drains sandboxes and removes them. Without force, it refuses to
// lose volumes, and respects disruption budgets.
func (c *Cluster) RemoveNodes(ctx context.Context, names []string, force bool, timeout time.Duration) error {
	if err := c.requireControlPlane(); err != nil {
		return err
	}
	limit, cancel := withTimeout(ctx, timeout, len(names))
	defer cancel()
	// Every node is checked before any is touched.
	var checks, removals []progress.Step
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		node, err := c.Spec.Node(name)
		if err != nil {
			return err
		} else if node.Role == spec.ControlPlane && len(c.Spec.ControlPlanes()) == 1 {
			return fmt.Errorf("the control plane cannot be removed: `raftup delete --name %s` removes the whole cluster", c.Spec.Name)
		} else if node.Role == spec.ControlPlane && name == c.Spec.Nodes[0].Name && len(c.Spec.Nodes) > 1 {
			return fmt.Errorf("%s cannot be removed before the other sandboxes, which mount its folder of shared volumes: choose another control plane", name)
		}
		checks = append(checks, progress.Step{Run: func(context.Context) error { return c.checkVolumes(name, force) }})
		removals = append(removals,
			progress.Step{Title: "Draining " + name, Run: func(context.Context) error { return c.drain(limit, *node, force) }},
			progress.Step{Title: "Removing " + name, Run: func(ctx context.Context) error {
				// A pod that was moved off another node may have made a volume here since.
				if !force {
					if err := c.checkVolumes(name, force); err != nil {
						return err
					}
				}
				if err := c.leaveEtcd(limit, name); err != nil {
					return err
				}
				if err := c.stopNodes(limit, []string{name}); err != nil {
					return err
				}
				return c.dropNodes(ctx, []string{name})
			}},
		)
	}
	ctx, cancel = patience.Overtime(limit)
	defer cancel()
	return c.report.Run(ctx, append(checks, removals...)...)
}

func (c *Cluster) checkVolumes(node string, force bool) error {
	volumes, err := c.volumesOn(node)
	if err != nil || len(volumes) == 0 {
		return err
	}
	list := "\n  " + strings.Join(volumes, "\n  ")
	if !force {
		return fmt.Errorf("%s holds volumes, which would be lost:%s\nDelete them first, or add --force", node, list)
	}
	c.report.Warnf("these volumes are lost with %s; release each with `raftup volume delete --force`:%s", node, list)
	return nil
}

// DrainMachine moves a machine's pods away. Those of a dead one are deleted at once.
func (c *Cluster) DrainMachine(ctx context.Context, machine spec.Machine, dead, force bool) error {
	machine.Stopped = machine.Stopped || dead
	return c.drain(ctx, machine.Node, force)
}

// drain leaves the node schedulable again if its pods cannot be moved.
func (c *Cluster) drain(ctx context.Context, node spec.Node, force bool) error {
	if err := c.cordon(ctx, node.Name, forRemoval, true); err != nil {
		return err
	}
	if err := c.evict(ctx, node, force); err != nil {
		undoing, cancel := patience.Afterwards(ctx)
		defer cancel()
		return errors.Join(fmt.Errorf("%s stays, since its pods could not be evicted (--force overrides disruption budgets): %w", node.Name, err),
			c.cordon(undoing, node.Name, forRemoval, false))
	}
	return nil
}

// dropNodes takes the nodes out of the description last, so that it can be run again after a crash.
func (c *Cluster) dropNodes(ctx context.Context, names []string) error {
	if err := c.setStopped(ctx, names, true); err != nil {
		return err
	}
	for _, name := range names {
		if err := c.revokeSandbox(ctx, name); err != nil {
			return err
		}
		if err := c.releaseVolumesOf(name); err != nil {
			return err
		}
		if err := disk.Discard(string(c.Folder.Node(name))); err != nil {
			return err
		}
	}
	return c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Nodes = slices.DeleteFunc(cluster.Nodes, func(node spec.Node) bool { return slices.Contains(names, node.Name) })
		cluster.Ports = slices.DeleteFunc(cluster.Ports, func(port spec.Port) bool { return slices.Contains(names, port.Node) })
		return nil
	})
}
