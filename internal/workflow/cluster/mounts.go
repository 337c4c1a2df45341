package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// AddMounts shows host files or folders in one sandbox, or in all. Each replaces what was mounted at its path.
func (c *Cluster) AddMounts(ctx context.Context, node string, mounts []spec.Mount) error {
	change := spec.MountChange{Node: node}
	for i, mount := range mounts {
		if _, err := os.Stat(mount.HostPath); err != nil {
			return fmt.Errorf("cannot mount %q: %w; make it first, or correct the path", mount.HostPath, errors.Unwrap(err))
		}
		mounts[i].Bidirectional = c.isBidirectional(change, mount.NodePath)
		if mounts[i].Bidirectional && c.Running() {
			return fmt.Errorf("the mount at %q is Bidirectional, which is set up at a start: run `raftup stop --name %s` first", mount.NodePath, c.Spec.Name)
		} else if err := c.checkPropagation(mounts[i]); err != nil {
			return fmt.Errorf("cannot mount %q with Bidirectional propagation: %w", mount.HostPath, err)
		}
		change.Paths = append(change.Paths, mount.NodePath)
	}
	return c.changeMounts(ctx, change, func(cluster *spec.Cluster) error {
		_, err := cluster.ChangeMounts(change, mounts)
		return err
	})
}

// RemoveMounts leaves the host's files alone. If a path has no mount, nothing changes.
func (c *Cluster) RemoveMounts(ctx context.Context, change spec.MountChange) error {
	return c.changeMounts(ctx, change, func(cluster *spec.Cluster) error {
		for _, path := range change.Paths {
			if removed, err := cluster.ChangeMounts(spec.MountChange{Node: change.Node, Paths: []string{path}}, nil); err != nil {
				return err
			} else if !removed {
				return fmt.Errorf("nothing of the host's is mounted at %q: see `raftup mount list --name %s`", path, cluster.Name)
			}
		}
		return nil
	})
}

func (c *Cluster) changeMounts(ctx context.Context, change spec.MountChange, edit func(*spec.Cluster) error) error {
	if c.Running() && slices.Contains(change.Paths, spec.LocalPathDir) {
		return fmt.Errorf("a mount at %s decides where volumes are made: run `raftup stop --name %s` first", spec.LocalPathDir, c.Spec.Name)
	}
	before := c.Spec
	if err := c.update(ctx, edit); err != nil || !c.Running() {
		return err
	}
	err := order(ctx, c, keeperapi.Remount, change)
	if err == nil {
		return nil
	}
	// A mount that cannot be made now would keep its node from starting later.
	ctx, cancel := patience.Afterwards(ctx)
	defer cancel()
	if c.update(ctx, func(cluster *spec.Cluster) error { *cluster = *before; return nil }) == nil {
		_ = order(ctx, c, keeperapi.Remount, change) // Its failure would only repeat the first.
	}
	return err
}

// NodeMount is a mount of one sandbox.
type NodeMount struct {
	Node string `json:"node"`
	spec.Mount
	// Outdated is true if the host has something else at its path by now than the node shows.
	Outdated bool `json:"outdated,omitempty"`
}

// Mounts lists those of every sandbox.
func Mounts(folder home.Cluster, cluster *spec.Cluster) []NodeMount {
	mounts := []NodeMount{}
	for _, node := range cluster.Nodes {
		// Until its agent runs, a sandbox may still be making its mounts.
		booted := folder.Node(node.Name).Program(nodefs.Agent).Running()
		for _, mount := range cluster.Effective(node).Mounts {
			bind := sandbox.Bind{Source: mount.HostPath, Target: mount.NodePath}
			mounts = append(mounts, NodeMount{node.Name, mount, booted && bind.Outdated(folder.Sandbox(node.Name))})
		}
	}
	return mounts
}

func mountWarnings(folder home.Cluster, cluster *spec.Cluster) (warnings []string) {
	for _, mount := range Mounts(folder, cluster) {
		warning := fmt.Sprintf("the host's %q has been replaced or removed, and nodes still show the old one at %q: give `raftup mount add` again, and restart the pods that use it",
			mount.HostPath, mount.NodePath)
		if mount.Outdated && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
