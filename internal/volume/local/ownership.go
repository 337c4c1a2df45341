package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// own gathers the facts for the rule of package made. Its error is a made.ForeignError if the rule says no.
func (v *Volumes) own(record *store.Record) (made.Data, error) {
	at, err := v.places.Find(record.Path)
	if err != nil {
		return made.Data{}, err
	}
	// What cannot be seen is judged as it was last. A missing disk matters only if its data is the volume's own.
	away := v.checkDiskBeneath(record, at)
	if _, err := os.Stat(record.Path); away != nil || err != nil && record.Place != nil && record.Place.Device {
		at = *record.Place
	}
	data, err := v.ownAt(record, at)
	if err == nil && away != nil {
		return made.Data{}, away
	}
	return data, err
}

func (v *Volumes) ownAt(record *store.Record, at place.Place) (made.Data, error) {
	rival, err := v.holds.Rival(record.ID, at)
	if err != nil {
		return made.Data{}, err
	}
	return record.Own(made.Site{Place: at, Reserved: v.reserved(record, at), Rival: rival})
}

// CheckOwned returns nil if a ready volume's data is raftup's to erase and alter, and a made.ForeignError if it is not.
func (v *Volumes) CheckOwned(id string) error {
	record, err := store.Load(v.stateDir, id)
	if err != nil {
		return err
	} else if record.Path == "" {
		return ErrNotFound
	}
	_, err = v.own(record)
	return err
}

func isForeign(err error) bool {
	_, foreign := errors.AsType[*made.ForeignError](err)
	return foreign
}

// folderOf returns the folder in which a volume's plugin makes it.
func (v *Volumes) folderOf(record *store.Record) string {
	switch record.Plugin {
	case volume.PluginMkdir:
		return v.folders.Of(record.Volume).Plain
	case volume.PluginShared:
		return v.folders.Shared
	}
	return v.dirOf(record)
}

// reserved reports whether a place lies under a name that is set aside for the volume, and is not borrowed from elsewhere by a mount.
func (v *Volumes) reserved(record *store.Record, at place.Place) bool {
	for _, folder := range []string{v.dirOf(record), v.folderOf(record)} {
		if inside, found := strings.CutPrefix(at.Path, folder+"/"); found {
			name, _, _ := strings.Cut(inside, "/")
			borrowed := at.Bound && place.Within(filepath.Join(folder, name), at.Disk.MountPoint)
			return plugin.Reserved(name, record.ID) && !borrowed
		}
	}
	return false
}

func (v *Volumes) holdOf(record *store.Record, at place.Place) place.Hold {
	return place.Hold{ID: record.ID, Volume: record.Title(), Node: v.node, Place: at}
}

// recordedHolds lists what the node's volumes hold, also those that cannot be reached now.
func (v *Volumes) recordedHolds() (holds []place.Hold) {
	records, _ := v.List() // A damaged record is reported on its HostVolume.
	for _, record := range records {
		if record.Place != nil {
			holds = append(holds, v.holdOf(&record, *record.Place))
		} else if at, err := v.places.Find(record.Path); record.Path != "" && err == nil {
			holds = append(holds, v.holdOf(&record, at))
		}
	}
	return holds
}

// Release lets other volumes have the place of one that no pod uses. Its record and data stay.
func (v *Volumes) Release(id string) error {
	defer v.lock(id).Unlock()
	if record, err := v.Get(id); err != nil || len(record.Mounts) > 0 {
		return err
	}
	return v.holds.Release(id)
}

// Group is a pod's fsGroup.
type Group struct {
	ID int
	// OnRootMismatch reports whether the pod is content with a top folder that has the group.
	OnRootMismatch func(context.Context) (bool, error)
}

// applyGroup gives a mounted volume to a pod's group, if its files are raftup's to alter.
func (v *Volumes) applyGroup(ctx context.Context, record *store.Record, target string, group Group) error {
	data, err := v.own(record)
	if isForeign(err) {
		return nil
	} else if err != nil {
		return err
	}
	if made.HasGroup(target, group.ID) {
		if content, err := group.OnRootMismatch(ctx); content || err != nil {
			return err
		}
	}
	return data.ShareWithGroup(target, group.ID)
}
