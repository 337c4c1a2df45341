package home

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// sparePrefix makes a name that no cluster can have, so that a spare shares no folder with one.
const sparePrefix = "_spare-"

// Slot is a standing order for one spare. It holds the spare until a create takes that, and then its replacement.
type Slot struct {
	Home Home
	ID   string
}

// SparesDir holds one folder for each slot.
func (h Home) SparesDir() string { return filepath.Join(string(h), "spares") }

// Slots returns them all.
func (h Home) Slots() (slots []Slot, err error) {
	entries, err := os.ReadDir(h.SparesDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			slots = append(slots, Slot{h, entry.Name()})
		}
	}
	return slots, nil
}

// Dir is locked by whoever makes, takes or removes the spare.
func (s Slot) Dir() string { return filepath.Join(s.Home.SparesDir(), s.ID) }

// RecipeFile says what its spares are made from.
func (s Slot) RecipeFile() string { return filepath.Join(s.Dir(), "recipe.json") }

// LogFile has what the last replacement printed.
func (s Slot) LogFile() string { return filepath.Join(s.Dir(), "log") }

// Spare is the cluster's folder, which need not exist.
func (s Slot) Spare() Cluster {
	return Cluster{Home: s.Home, Name: sparePrefix + s.ID, Dir: filepath.Join(s.Dir(), "cluster")}
}

// StampFile is there while a spare may be taken, and tells which create it fits.
func (c Cluster) StampFile() string { return filepath.Join(c.RunDir(), "stamp") }

// IsSpare reports whether the folder is a slot's.
func (c Cluster) IsSpare() bool { return strings.HasPrefix(c.Name, sparePrefix) }

// ClustersAndSpares lists the clusters only after the spares, so that one which is taken meanwhile is not missed.
func (h Home) ClustersAndSpares() iter.Seq2[Cluster, error] {
	return func(yield func(Cluster, error) bool) {
		slots, err := h.Slots()
		if err != nil && !yield(Cluster{}, err) {
			return
		}
		for _, slot := range slots {
			if exists(slot.Spare().Dir) && !yield(slot.Spare(), nil) {
				return
			}
		}
		clusters, err := h.Clusters()
		if err != nil && !yield(Cluster{}, err) {
			return
		}
		for _, cluster := range clusters {
			if !yield(cluster, nil) {
				return
			}
		}
	}
}

// OfInit finds the cluster or spare whose init has a pid.
func (h Home) OfInit(pid int) (folder Cluster, found bool) {
	for folder, err := range h.ClustersAndSpares() {
		if err != nil {
			continue
		} else if init, _ := folder.Init().PID(); init == pid {
			return folder, true
		}
	}
	return Cluster{}, false
}
