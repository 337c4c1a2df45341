package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/store"
)

// DiskAwayError reports a path that does not lead to the disk that the volume's data is on.
type DiskAwayError struct {
	Path string
	// Disk is where the data was last seen.
	Disk place.Disk
}

func (e *DiskAwayError) Error() string {
	if e.Disk.InNode() {
		return fmt.Sprintf("another filesystem is mounted over the data at %s: unmount it", e.Path)
	}
	return fmt.Sprintf("the disk of %s is not mounted: its data is on %s, and the volume works again once that is back", e.Path, e.Disk)
}

// openData is openPath for a path that also has to lead to the right disk.
func (v *Volumes) openData(record *store.Record) (*os.File, place.Place, error) {
	data, err := v.openPath(record)
	if err != nil {
		return nil, place.Place{}, err
	}
	at, err := v.places.Of(data)
	if err == nil {
		err = v.checkDisk(record, at)
	}
	if err != nil {
		data.Close()
		return nil, place.Place{}, err
	}
	return data, at, nil
}

// checkDisk keeps the folder beneath a mount point from passing for the volume.
func (v *Volumes) checkDisk(record *store.Record, at place.Place) error {
	switch {
	case record.Place != nil && record.Place.Disk.Same(at.Disk):
	case volume.BuiltIn(record.Plugin):
		// Only the data has the volume's ID in its name, so it can be moved to another disk.
	case record.DiskUnsure && !v.mayBeBareMountPoint(record, at):
	case record.Place != nil:
		return &DiskAwayError{Path: record.Path, Disk: record.Place.Disk}
	case record.DiskUnsure:
		return fmt.Errorf("%s is empty, as if its disk were not mounted: mount the disk, or put a file in the folder to show that it is the right one", record.Path)
	}
	return nil
}

// mayBeBareMountPoint is the best guess for a volume whose disk is not on record.
func (v *Volumes) mayBeBareMountPoint(record *store.Record, at place.Place) bool {
	wholeDisk := !at.Disk.InNode() && at.Disk.Folder == "/" && at.Disk.MountPoint == at.Path
	// A sandbox gets the host's disks only through its mounts, which a clone may lack.
	sandboxFolder := v.inSandbox && at.Disk.InNode() && !record.Cloned
	return made.Empty(at.Path) && !wholeDisk && !sandboxFolder && !v.reserved(record, at)
}

// checkDiskBeneath is checkDisk for a path that may be missing, or on which the plugin has yet to mount something.
func (v *Volumes) checkDiskBeneath(record *store.Record, at place.Place) error {
	last := record.Place
	if last == nil || last.Device || last.Disk.Same(at.Disk) {
		return nil
	}
	needed := last.Disk
	mountedByPlugin := v.inPluginFolder(record, last.Disk.MountPoint) || record.Source == made.Made && last.Disk.MountPoint == last.Path
	if mountedByPlugin {
		needed = last.Beneath
	}
	if _, err := os.Lstat(at.Path); needed.Same(at.Disk) || err == nil && volume.BuiltIn(record.Plugin) {
		return nil
	}
	return &DiskAwayError{Path: record.Path, Disk: needed}
}

// checkBeforePlugin keeps a plugin from making its volume anew beneath the volume
// folder's disk. Any other disk may be one that the plugin itself is about to mount.
func (v *Volumes) checkBeforePlugin(record *store.Record) error {
	if record.DiskUnsure || !v.inPluginFolder(record, record.Path) {
		return nil
	}
	at, err := v.places.Find(record.Path)
	if err != nil {
		return nil // The plugin may mend this, as with a mount whose server has died.
	}
	return v.checkDiskBeneath(record, at)
}

// missing says why a volume's path does not exist.
func (v *Volumes) missing(record *store.Record) error {
	if at, err := v.places.Find(record.Path); err == nil {
		if err := v.checkDiskBeneath(record, at); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s does not exist on the node", record.Path)
}

// checkFolderDisk keeps a new volume from being made beneath a mount point, where the disk's return would hide it.
func (v *Volumes) checkFolderDisk(record *store.Record) error {
	if record.Registered() {
		return nil
	}
	folder, err := v.places.Find(v.folderOf(record))
	if err != nil {
		return err
	}
	for _, hold := range v.holds.OnNode() {
		if filepath.Dir(hold.Place.Path) != folder.Path || hold.Place.Disk.Same(folder.Disk) {
			continue
		}
		if _, err := os.Lstat(hold.Place.Path); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if other, err := v.Get(hold.ID); err == nil && other.State == store.Ready && !other.Cloned {
			if _, away := errors.AsType[*DiskAwayError](v.missing(other)); away {
				return fmt.Errorf("the disk of %s is not mounted: mount it, or if it is lost, release its volumes, such as %s, with `raftup volume delete --force`", folder.Path, other.Title())
			}
		}
	}
	return nil
}
