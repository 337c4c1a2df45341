package spec

import (
	"fmt"
	"slices"
)

// LocalPathDir is where kind keeps the default class's data, and so where its users mount a host folder.
const LocalPathDir = "/var/local-path-provisioner"

// MountChange names the paths in nodes at which mounts come or go.
type MountChange struct {
	// Node is empty for every sandbox, those added later too.
	Node  string   `json:"node,omitempty"`
	Paths []string `json:"paths"`
}

// Concerns reports whether a sandbox is among the change's.
func (m MountChange) Concerns(node Node) bool { return m.Node == "" || m.Node == node.Name }

// ChangeMounts removes the mounts at the change's paths, adds others, and reports whether there were any to remove.
func (c *Cluster) ChangeMounts(change MountChange, add []Mount) (removed bool, err error) {
	isChanged := func(mount Mount) bool { return slices.Contains(change.Paths, mount.NodePath) }
	owner := &c.NodeDefaults
	if change.Node != "" {
		node, err := c.Node(change.Node)
		if err != nil {
			return false, err
		} else if i := slices.IndexFunc(owner.Mounts, isChanged); i >= 0 {
			return false, fmt.Errorf("every node has a mount at %q: leave out --node", owner.Mounts[i].NodePath)
		}
		owner = &node.NodeSettings
	}
	all := []*NodeSettings{owner}
	for i := range c.Nodes {
		if change.Concerns(c.Nodes[i]) {
			all = append(all, &c.Nodes[i].NodeSettings)
		}
	}
	for _, settings := range all {
		removed = removed || slices.ContainsFunc(settings.Mounts, isChanged)
		settings.Mounts = slices.DeleteFunc(settings.Mounts, isChanged)
	}
	owner.Mounts = append(owner.Mounts, add...)
	return removed, c.Validate()
}
