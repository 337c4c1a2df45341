package cluster

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/place"
)

// checkPropagation refuses a mount through which a node's mounts should reach the host, and could not or must not.
func (c *Cluster) checkPropagation(mount spec.Mount) error {
	if !mount.Bidirectional {
		return nil
	}
	folder := realPath(mount.HostPath)
	if userns.Unprivileged() {
		return errors.New("only root may change the host's mounts, so use HostToContainer, or make the cluster with sudo")
	} else if place.Within(folder, realPath(string(c.Folder.Home))) {
		return errors.New("it holds raftup's own state, so choose another folder")
	}
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !place.Within(m.Mountpoint, folder), false })
	if err != nil {
		return err
	}
	var nearest mountinfo.Info
	for _, m := range mounts {
		if len(m.Mountpoint) >= len(nearest.Mountpoint) {
			nearest = *m
		}
	}
	if !strings.Contains(nearest.Optional, "shared:") {
		return fmt.Errorf("the host does not share the mount at %q, so first run `mount --make-shared` on that", nearest.Mountpoint)
	}
	return nil
}

// isBidirectional reports whether the mount that a change replaces at a path was so.
func (c *Cluster) isBidirectional(change spec.MountChange, path string) bool {
	return slices.ContainsFunc(c.Spec.Nodes, func(node spec.Node) bool {
		return change.Concerns(node) && slices.ContainsFunc(c.Spec.Effective(node).Mounts, func(mount spec.Mount) bool { return mount.NodePath == path && mount.Bidirectional })
	})
}

// realPath follows links as far as the path exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// sharedFolders lists the outermost host folders of the Bidirectional mounts.
func (c *Cluster) sharedFolders() (outermost []string) {
	var folders []string
	for _, node := range c.Spec.Nodes {
		for _, mount := range c.Spec.Effective(node).Mounts {
			if mount.Bidirectional {
				folders = append(folders, realPath(mount.HostPath))
			}
		}
	}
	for _, folder := range slices.Sorted(slices.Values(folders)) {
		if !slices.ContainsFunc(outermost, func(outer string) bool { return place.Within(outer, folder) }) {
			outermost = append(outermost, folder)
		}
	}
	return outermost
}
