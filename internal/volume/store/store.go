// Package store keeps a node's own record of its volumes, so that pods get
// them without the operator and no crash leaves storage that nothing knows of.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/plugin"
)

const (
	formatVersion = 2
	// Folder holds the records, inside the state folder.
	Folder = nodefs.VolumeRecords
	suffix = ".json"
)

// State is written before the step that it names.
type State string

// The states.
const (
	Creating State = "creating"
	Ready    State = "ready"
	Deleting State = "deleting"
)

// Record is one volume.
type Record struct {
	FormatVersion int   `json:"formatVersion"`
	State         State `json:"state"`
	// Volume holds the settings that have been applied.
	plugin.Volume
	Wanted plugin.Settings `json:"wanted"`
	// Plugin and HostPath exclude each other.
	Plugin     string        `json:"plugin,omitempty"`
	HostPath   string        `json:"hostPath,omitempty"`
	AccessMode v1.AccessMode `json:"accessMode"`
	Mounts     []Mount       `json:"mounts,omitempty"`
	made.Provenance
	// Place is where the data was last seen. It is nil until it has been.
	Place *place.Place `json:"place,omitempty"`
	// DiskUnsure says that Place may lack the right disk, as in a record of format 1
	// or a clone. The first disk on which the volume is not empty is then taken for it.
	DiskUnsure bool `json:"diskUnsure,omitempty"`
}

// Registered reports whether the data was there before the volume, and stays after it.
func (r *Record) Registered() bool { return r.HostPath != "" }

// Title names the volume as its users know it.
func (r *Record) Title() string { return r.Namespace + "/" + cmp.Or(r.Claim, r.Name) }

// Capacity is the size that is enforced, or else the one that was asked for.
func (r *Record) Capacity() int64 { return cmp.Or(r.Bytes, r.Requested()) }

// Mount is a volume as one pod has it.
type Mount struct {
	Target string `json:"target"`
	v1.Claimant
	// Exclusive keeps every other pod out.
	Exclusive bool `json:"exclusive,omitempty"`
}

// path refuses an ID that could leave the folder: a PersistentVolume may name any.
func path(stateDir, id string) (string, error) {
	if len(validation.IsDNS1123Label(id)) > 0 {
		return "", fmt.Errorf("%q is not a volume's ID: %w", id, fs.ErrNotExist)
	}
	return filepath.Join(stateDir, Folder, id+suffix), nil
}

// Load reads a record from a node's state folder. A missing one is fs.ErrNotExist.
func Load(stateDir, id string) (*Record, error) {
	file, err := path(stateDir, id)
	if err != nil {
		return nil, err
	}
	record, err := disk.ReadJSON[Record](file, formatVersion)
	if err == nil && record.FormatVersion < formatVersion {
		record.DiskUnsure = record.Path != ""
		if record.Registered() {
			record.Source = made.Found
		}
	}
	return record, err
}

// Save replaces a record.
func Save(stateDir string, record *Record) error {
	file, err := path(stateDir, record.ID)
	if err != nil {
		return err
	}
	record.FormatVersion = formatVersion
	return disk.WriteJSON(file, record)
}

// Remove forgets a volume.
func Remove(stateDir, id string) error {
	file, err := path(stateDir, id)
	if err != nil {
		return err
	}
	return disk.RemoveFile(file)
}

// List returns the volumes in a node's state folder, whether or not the node is
// running. With an error, it still returns those that it could read.
func List(stateDir string) ([]Record, error) {
	entries, err := os.ReadDir(filepath.Join(stateDir, Folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []Record
	for _, entry := range entries {
		id, isRecord := strings.CutSuffix(entry.Name(), suffix)
		if !isRecord {
			continue
		}
		if record, loadErr := Load(stateDir, id); loadErr == nil {
			records = append(records, *record)
		} else if !errors.Is(loadErr, fs.ErrNotExist) {
			err = errors.Join(err, loadErr)
		}
	}
	return records, err
}
