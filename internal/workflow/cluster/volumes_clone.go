package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/store"
)

// settleClonedVolumes runs once a snapshot has been copied, before any node starts.
// It marks every volume as cloned, so that its node erases only what was copied.
func (c *Cluster) settleClonedVolumes() error {
	for _, node := range c.Spec.Nodes {
		if err := c.markCloned(c.Spec.Effective(node)); err != nil {
			return fmt.Errorf("take over the volumes of %s: %w", node.Name, err)
		}
	}
	c.warnOfOutsideStorage()
	return nil
}

func (c *Cluster) markCloned(node spec.Node) error {
	root := c.Folder.Node(node.Name)
	records, err := store.List(root.Path(nodefs.StateDir))
	if err != nil || len(records) == 0 {
		return err
	}
	// The node's configuration is still its origin's.
	origin, err := nodeconfig.Load(root.Path(nodefs.ConfigFile))
	if err != nil {
		return err
	}
	for _, record := range records {
		record.Cloned = true
		now, mounted := mountOf(node.Mounts, &record)
		before, wasMounted := mountOf(origin.Mounts, &record)
		switch {
		case mounted && before.HostPath != now.HostPath:
			record.Place, record.DiskUnsure = nil, false // The user has given it another folder.
		case mounted:
			record.DiskUnsure = true // This may be another machine.
		case record.Registered() && !wasMounted:
			// Unless a link leads it into a mount, it was copied, and may well be empty.
			if copied, found := resolveInNode(root, record.Path); found && strings.HasSuffix(copied, record.Path) {
				record.DiskUnsure = false
			}
		}
		if err := store.Save(root.Path(nodefs.StateDir), &record); err != nil {
			return err
		}
	}
	return nil
}

// inheritVolumes is for a restore. A volume that the cluster still has is the same one as before, and no clone of it.
func (c *Cluster) inheritVolumes(replaced home.Cluster) error {
	for _, node := range c.Spec.Nodes {
		stateDir := c.Folder.Node(node.Name).Path(nodefs.StateDir)
		records, err := store.List(stateDir)
		for _, record := range records {
			if own, missing := store.Load(replaced.Node(node.Name).Path(nodefs.StateDir), record.ID); missing == nil {
				record.Provenance, record.Place, record.DiskUnsure = own.Provenance, own.Place, own.DiskUnsure
				err = errors.Join(err, store.Save(stateDir, &record))
			}
		}
		if err != nil {
			return fmt.Errorf("take over the volumes of %s: %w", node.Name, err)
		}
	}
	return nil
}

// warnOfOutsideStorage names the volumes whose data a copy of the nodes' folders does not hold, or may not.
func (c *Cluster) warnOfOutsideStorage() {
	var volumes []string
	for _, node := range c.Spec.Nodes {
		records, _ := store.List(c.Folder.Node(node.Name).Path(nodefs.StateDir)) // The node reports what is unreadable.
		volumes = append(volumes, titles(slices.DeleteFunc(records, func(record store.Record) bool {
			if record.Place != nil {
				return record.Place.Disk.InNode()
			}
			return volume.BuiltIn(record.Plugin) || record.Registered() && !record.Block
		}))...)
	}
	if len(volumes) > 0 {
		c.report.Warnf("these volumes have storage outside their node, which is not copied: %s", strings.Join(volumes, ", "))
	}
}

func titles(records []store.Record) (titles []string) {
	for _, record := range records {
		titles = append(titles, record.Title())
	}
	return titles
}
