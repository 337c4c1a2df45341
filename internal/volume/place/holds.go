package place

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
)

const holdsFormat = 1

// Hold says that a volume has a place.
type Hold struct {
	ID string `json:"id"`
	// Volume is the namespace and name of its claim.
	Volume string `json:"volume"`
	Node   string `json:"node"`
	Place  Place  `json:"place"`
}

func (h *Hold) String() string {
	return fmt.Sprintf("volume %s has %s on node %s", h.Volume, h.Place.Path, h.Node)
}

// Holds are the places of a node's volumes. Sandboxes can see the same host
// folder, so each lists what it holds outside itself in a folder that all share.
type Holds struct {
	node string
	// sharedDir is empty on a machine.
	sharedDir string

	mutex sync.Mutex
	own   map[string]Hold
}

type holdsFile struct {
	FormatVersion int    `json:"formatVersion"`
	Holds         []Hold `json:"holds"`
}

// SharedFile is where a sandbox lists its holds. They count until it is removed.
func SharedFile(sharedDir, node string) string { return filepath.Join(sharedDir, node+".json") }

// NewHolds starts from what the node's records say, in place of whatever a crash has left.
func NewHolds(node, sharedDir string, recorded []Hold) (*Holds, error) {
	h := &Holds{node: node, sharedDir: sharedDir, own: map[string]Hold{}}
	for _, hold := range recorded {
		h.own[hold.ID] = hold
	}
	// Volumes have to work on a full disk, and the last list then stays.
	if err := h.share(h.own); err != nil && !errors.Is(err, unix.ENOSPC) {
		return nil, err
	}
	return h, nil
}

// Take gives a volume a place, unless that overlaps another's.
func (h *Holds) Take(hold Hold) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.sharedDir != "" && hold.outsideNode() {
		unlock, err := disk.Lock(context.Background(), h.sharedDir)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if other, err := h.rival(hold.ID, hold.Place); err != nil {
		return err
	} else if other != nil {
		return fmt.Errorf("%s is refused and left as it is, since %s: no two volumes may have the same folder, or one inside the other", hold.Place.Path, other)
	}
	return h.replace(hold.ID, &hold)
}

// Keep is Take for a place that the volume already had. It refuses none.
func (h *Holds) Keep(hold Hold) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.replace(hold.ID, &hold)
}

// Release frees a volume's place, if it has one.
func (h *Holds) Release(id string) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.replace(id, nil)
}

// Rival returns the hold of another volume that overlaps a place, or nil.
func (h *Holds) Rival(id string, place Place) (*Hold, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.rival(id, place)
}

// OnNode returns this node's holds.
func (h *Holds) OnNode() []Hold {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Collect(maps.Values(h.own))
}

func (h *Holds) rival(id string, place Place) (*Hold, error) {
	for _, other := range h.own {
		if other.ID != id && other.Place.overlaps(place, true) {
			return &other, nil
		}
	}
	if h.sharedDir == "" || !(&Hold{Place: place}).outsideNode() {
		return nil, nil
	}
	files, err := os.ReadDir(h.sharedDir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		node, isList := strings.CutSuffix(file.Name(), ".json")
		if !isList || node == h.node {
			continue
		}
		list, err := disk.ReadJSON[holdsFile](SharedFile(h.sharedDir, node), holdsFormat)
		if err != nil {
			return nil, fmt.Errorf("find the volumes of node %s: %w", node, err)
		}
		for _, other := range list.Holds {
			if other.Place.overlaps(place, false) {
				return &other, nil
			}
		}
	}
	return nil, nil
}

func (h *Holds) replace(id string, hold *Hold) error {
	old, held := h.own[id]
	if !held && hold == nil || reflect.DeepEqual(&old, hold) {
		return nil
	}
	next := maps.Clone(h.own)
	if delete(next, id); hold != nil {
		next[id] = *hold
	}
	if old.outsideNode() || hold != nil && hold.outsideNode() {
		if err := h.share(next); err != nil {
			return err
		}
	}
	h.own = next
	return nil
}

func (h *Holds) share(holds map[string]Hold) error {
	if h.sharedDir == "" {
		return nil
	}
	list := holdsFile{FormatVersion: holdsFormat}
	for _, id := range slices.Sorted(maps.Keys(holds)) {
		if hold := holds[id]; hold.outsideNode() {
			list.Holds = append(list.Holds, hold)
		}
	}
	file := SharedFile(h.sharedDir, h.node)
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) && len(list.Holds) == 0 {
		return nil
	}
	return disk.WriteJSON(file, list)
}

func (h *Hold) outsideNode() bool {
	return slices.ContainsFunc(h.Place.Spots, func(spot Spot) bool { return spot.Filesystem != "" })
}
