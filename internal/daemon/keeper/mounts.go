package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func bindsOf(mounts []spec.Mount) (binds []sandbox.Bind) {
	for _, mount := range mounts {
		binds = append(binds, sandbox.Bind{Source: mount.HostPath, Target: mount.NodePath, ReadOnly: mount.ReadOnly, Shared: mount.Bidirectional})
	}
	return binds
}

// sortBinds puts a folder before those inside it, which it would otherwise hide.
func sortBinds(binds []sandbox.Bind) {
	slices.SortStableFunc(binds, func(a, b sandbox.Bind) int { return len(a.Target) - len(b.Target) })
}

// remount makes the running sandboxes match the description at the given paths, and below them.
func (k *keeper) remount(ctx context.Context, change spec.MountChange) error {
	unlock, err := k.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, node := range k.cluster().Nodes {
		if change.Concerns(node) && k.folder.Sandbox(node.Name).Running() {
			if failure := k.remountIn(node, change.Paths); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", node.Name, failure))
			}
		}
	}
	return err
}

func (k *keeper) remountIn(node spec.Node, paths []string) error {
	config, root := component.NodeOf(k.cluster(), node), k.folder.Node(node.Name)
	binds := slices.DeleteFunc(bindsOf(config.Mounts), func(bind sandbox.Bind) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(bind.Target+"/", path+"/") })
	})
	sortBinds(binds)
	if err := errors.Join(root.RefuseLinks(nodefs.StateDir), sandbox.Remount(k.folder.Sandbox(node.Name), paths, binds)); err != nil {
		return err
	}
	// A snapshot tells by this which folders were the host's.
	return disk.WriteJSON(root.Path(nodefs.ConfigFile), config)
}
