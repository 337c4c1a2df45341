package snapshot

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/layerfs"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
)

// Fit prepares a snapshot for a clone with this process's rights, which its origin need not have had.
func (s *Snapshot) Fit() error {
	hasUser, usersErr := userns.Users.Mapped()
	hasGroup, groupsErr := userns.Groups.Mapped()
	if err := errors.Join(usersErr, groupsErr); err != nil {
		return err
	}
	confined := machine.InUserNamespace()
	isDevice := func(entry *filetree.Entry) bool {
		return entry.Kind == filetree.BlockDevice || entry.Kind == filetree.CharDevice && entry.Device != 0
	}
	// containerd leaves an image's devices out too, where it cannot make them.
	s.tree.Entries = slices.DeleteFunc(s.tree.Entries, func(entry filetree.Entry) bool { return confined && inLayer(entry.Path) && isDevice(&entry) })
	for i := range s.tree.Entries {
		entry := &s.tree.Entries[i]
		_, inside, _ := splitNode(entry.Path)
		switch {
		case !hasUser(entry.UID) || !hasGroup(entry.GID):
			return fmt.Errorf("%q belongs to %d:%d, which is beyond your subordinate ids: get more of them, or make the clone with sudo", entry.Path, entry.UID, entry.GID)
		case confined && path.Dir(inside) == nodefs.VolumesDir && entry.Kind == filetree.File && path.Ext(inside) == ".img":
			return errors.New("it has a volume with a hard size, which needs a loop device: make the clone with sudo")
		case confined && isDevice(entry):
			return fmt.Errorf("%q is a device, which only root can make: make the clone with sudo", entry.Path)
		case inLayer(entry.Path):
			entry.Attributes = fitOverlayAttributes(entry.Attributes, layerfs.OpaqueAttribute())
		}
	}
	return nil
}

func inLayer(name string) bool {
	_, inside, _ := splitNode(name)
	return within(inside, layersDir)
}

// fitOverlayAttributes keeps a folder that hides the layers below it doing so. An overlay needs none of its other attributes in an image.
func fitOverlayAttributes(attributes []filetree.Attribute, opaque string) (fitted []filetree.Attribute) {
	for _, attribute := range attributes {
		space, name, _ := strings.Cut(attribute.Name, ".overlay.")
		if space != "trusted" && space != "user" {
			fitted = append(fitted, attribute)
		} else if name == "opaque" {
			fitted = append(fitted, filetree.Attribute{Name: opaque, Value: attribute.Value})
		}
	}
	return fitted
}
