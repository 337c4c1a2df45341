package cluster

import (
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
)

// SpareState is what a slot holds.
type SpareState string

// The states of a slot. The next create has one that is missing replaced.
const (
	SpareReady    SpareState = "ready"
	SpareStarting SpareState = "starting"
	SpareMissing  SpareState = "missing"
)

// Spare is a slot's line in the list.
type Spare struct {
	ID      string     `json:"id"`
	State   SpareState `json:"state"`
	Problem string     `json:"problem,omitempty"`
	// NodeCount is 0 if only the snapshot can tell.
	NodeCount int    `json:"nodeCount"`
	From      string `json:"from,omitempty"`
	// KindName is the one name that it serves, if its nodes are named as kind's.
	KindName string `json:"kindName,omitempty"`
	// MemoryBytes is the summed PSS of its processes.
	MemoryBytes uint64    `json:"memoryBytes"`
	Created     time.Time `json:"created,omitzero"`
}

// ListSpares describes every slot.
func ListSpares(state home.Home) ([]Spare, error) {
	slots, err := state.Slots()
	spares := []Spare{}
	for _, slot := range slots {
		spares = append(spares, describeSpare(slot))
	}
	return spares, err
}

func describeSpare(slot home.Slot) Spare {
	spare := Spare{ID: slot.ID, State: SpareReady, MemoryBytes: memoryOf(slot.Spare())}
	wanted, err := loadRecipe(slot)
	if err != nil {
		spare.State, spare.Problem = SpareMissing, err.Error()
		return spare
	}
	if spare.From = wanted.From; wanted.Cluster.KindNames {
		spare.KindName = wanted.Cluster.Name
	}
	if cluster, err := slot.Spare().Load(); err == nil {
		spare.NodeCount, spare.Created = len(cluster.Nodes), cluster.Created
	} else if wanted.From == "" {
		spare.NodeCount = len(wanted.Cluster.Nodes)
	}
	if _, ready := stampOf(slot); ready {
		return spare
	}
	unlock, err := disk.TryLock(slot.Dir())
	if err != nil {
		spare.State = SpareStarting
		return spare
	}
	unlock()
	log, _ := os.ReadFile(slot.LogFile()) // It has never been replaced.
	_, failure, _ := strings.Cut(string(log), "error: ")
	spare.State = SpareMissing
	spare.Problem, _, _ = strings.Cut(failure, "\n")
	return spare
}

func memoryOf(folder home.Cluster) (bytes uint64) {
	group, err := cgroup.Load(folder.CgroupFile())
	if err != nil {
		return 0
	}
	for pid := range group.Members() {
		if process, err := procfs.NewProc(pid); err == nil {
			memory, _ := process.ProcSMapsRollup() // It may have ended.
			bytes += memory.Pss
		}
	}
	return bytes
}
