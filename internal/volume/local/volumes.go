// Package local makes, mounts and deletes the volumes of the node that it runs
// on. It works from the node's own records, and never uses the API.
package local

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// Names in the node's state folder.
const (
	volumesFolder = nodefs.Volumes
	pluginsFolder = "volume-plugins"
	allowedFile   = nodefs.VolumeFolders
)

// ErrNotFound says that the node has no record of a volume.
var ErrNotFound = errors.New("this node has no such volume")

// Volumes are a node's volumes. Operations on one run one at a time, and never wait for another's.
type Volumes struct {
	// Plugins are the node's plugins.
	Plugins                *plugin.Catalog
	node, stateDir, runDir string
	inSandbox              bool
	folders                plugin.Folders
	// dirs are as in Config.
	dirs          []string
	places        place.Finder
	holds         *place.Holds
	mountsChanged func(id string)

	// devices has the open loop devices of block volumes, by their holder's mark.
	devices sync.Map

	mutex sync.Mutex
	slots map[string]*slot
}

// slot is what this process knows of a volume beyond its record.
type slot struct {
	sync.Mutex
	// restored is set once the plugin has run in this process.
	restored bool
	usage    usageCache
}

// Config describes a node to its volumes.
type Config struct {
	Node, StateDir string
	// Dirs, if there are any, get the new volumes in place of the folder in StateDir.
	Dirs []string
	// RunDir gets the mount points of exports and imports.
	RunDir string
	// PlainDir, if set, is a host folder that gets the mkdir plugin's volumes.
	PlainDir string
	// HoldsDir and SharedDir are folders that all sandboxes of a cluster share. A machine has neither.
	HoldsDir, SharedDir string
	// KubeletPercent is how much of the state folder's disk must stay free, or else the kubelet evicts pods.
	KubeletPercent int64
	// MountsChanged is told when a pod gains or loses a volume.
	MountsChanged func(id string)
}

// Open prepares a node's state folder.
func Open(config Config) (*Volumes, error) {
	for _, folder := range []string{volumesFolder, pluginsFolder} {
		if err := disk.MakeFolder(filepath.Join(config.StateDir, folder), 0o700); err != nil {
			return nil, err
		}
	}
	stateDir, err := filepath.EvalSymlinks(config.StateDir)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(stateDir, volumesFolder)
	v := &Volumes{
		node: config.Node, stateDir: stateDir, runDir: config.RunDir, inSandbox: config.HoldsDir != "", mountsChanged: config.MountsChanged, slots: map[string]*slot{},
		folders: plugin.Folders{Volumes: dir, Plain: cmp.Or(config.PlainDir, dir), Shared: config.SharedDir, KubeletDisk: stateDir, KubeletPercent: config.KubeletPercent},
		dirs:    resolveAll(config.Dirs),
	}
	v.places = place.Finder{VolumeFolders: v.allDirs()}
	v.matchCopies()
	v.Plugins = plugin.NewCatalog(filepath.Join(stateDir, pluginsFolder), v.folders)
	if v.holds, err = place.NewHolds(config.Node, config.HoldsDir, v.recordedHolds()); err != nil {
		return nil, err
	}
	return v, nil
}

// LeftFree is how many bytes of the disk of Dir are not for volumes.
func (v *Volumes) LeftFree() int64 { return v.folders.LeftFree(v.Dir()) }

// InSandbox reports whether the node shares the host's disk.
func (v *Volumes) InSandbox() bool { return v.inSandbox }

// List returns every record that can be read.
func (v *Volumes) List() ([]store.Record, error) { return store.List(v.stateDir) }

// Get returns a record, with only those mounts that still exist.
func (v *Volumes) Get(id string) (*store.Record, error) {
	record, err := store.Load(v.stateDir, id)
	if errors.Is(err, fs.ErrNotExist) {
		record, err = v.recover(id)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	record.Mounts = liveMounts(record.Mounts)
	return record, nil
}

func (v *Volumes) save(record *store.Record) error {
	if err := store.Save(v.stateDir, record); err != nil {
		return err
	}
	v.saveCopy(*record)
	return nil
}

func (v *Volumes) slot(id string) *slot {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.slots[id] == nil {
		v.slots[id] = &slot{}
	}
	return v.slots[id]
}

func (v *Volumes) lock(id string) *slot {
	slot := v.slot(id)
	slot.Lock()
	return slot
}

// forget may leave a waiter with the old slot. That is harmless, since an ID is never used again.
func (v *Volumes) forget(id string) error {
	// The copy goes first, or the record would come back from it.
	if err := v.removeCopy(id); err != nil {
		return err
	}
	if err := errors.Join(store.Remove(v.stateDir, id), v.holds.Release(id)); err != nil {
		return err
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	delete(v.slots, id)
	return nil
}
