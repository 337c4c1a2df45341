// Package local makes, mounts and deletes the volumes of the node that it runs
// on. It works from the node's own records, and never uses the API.
package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// Names in the node's state folder.
const (
	volumesFolder = "volumes"
	pluginsFolder = "volume-plugins"
	emptyFolder   = "volume-empty"
	allowedFile   = "volume-folders"
)

// ErrNotFound says that the node has no record of a volume.
var ErrNotFound = errors.New("this node has no such volume")

// Volumes are a node's volumes. Operations on one run one at a time, and never wait for another's.
type Volumes struct {
	// Plugins are the node's plugins.
	Plugins  *plugin.Catalog
	stateDir string
	// mountsChanged is told when a pod gains or loses a volume.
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

// Open prepares a node's state folder.
func Open(stateDir string, mountsChanged func(id string)) (*Volumes, error) {
	for _, folder := range []string{volumesFolder, pluginsFolder, emptyFolder} {
		if err := os.MkdirAll(filepath.Join(stateDir, folder), 0o700); err != nil {
			return nil, err
		}
	}
	stateDir, err := filepath.EvalSymlinks(stateDir)
	if err != nil {
		return nil, err
	}
	return &Volumes{
		Plugins:  plugin.NewCatalog(filepath.Join(stateDir, pluginsFolder), filepath.Join(stateDir, volumesFolder)),
		stateDir: stateDir, mountsChanged: mountsChanged, slots: map[string]*slot{},
	}, nil
}

// Dir is the folder that holds the volumes' data.
func (v *Volumes) Dir() string { return filepath.Join(v.stateDir, volumesFolder) }

// List returns every record that can be read.
func (v *Volumes) List() ([]store.Record, error) { return store.List(v.stateDir) }

// Get returns a record, with only those mounts that still exist.
func (v *Volumes) Get(id string) (*store.Record, error) {
	record, err := store.Load(v.stateDir, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	record.Mounts = liveMounts(record.Mounts)
	return record, nil
}

func (v *Volumes) save(record *store.Record) error { return store.Save(v.stateDir, record) }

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
	if err := store.Remove(v.stateDir, id); err != nil {
		return err
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	delete(v.slots, id)
	return nil
}
