package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// HandedLeaf is the child of a user's cgroup that their processes begin in.
const HandedLeaf = "shell"

// HandOver makes a cgroup for a user, in which they can make others. Its own limits stay root's.
func (g Group) HandOver(uid, gid int) error {
	leaf := g.Child(HandedLeaf)
	if err := errors.Join(g.Create(), leaf.Create(), g.Delegate()); err != nil {
		return err
	}
	for _, dir := range append(leaf.Dirs, g.Dirs...) {
		for _, name := range []string{".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control", "tasks"} {
			if err := os.Chown(filepath.Join(dir, name), uid, gid); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
