// Package record holds all that a control plane must know of its cluster. Each has a copy on its disk, so that none of it needs the API.
package record

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/spec"
)

// Format is the version of the stored form of Record.
const Format = 1

// Record is written by the keeper while the cluster has one, and otherwise by the control plane that a command calls.
type Record struct {
	FormatVersion int `json:"formatVersion"`
	// Serial rises with each change, so that no copy gives way to an older one, such as a backup's.
	Serial      int64        `json:"serial"`
	Description spec.Cluster `json:"cluster"`
	// Machines are not stored as a part of the description.
	Machines []spec.Machine `json:"machines,omitempty"`
	// HubKey is the public half of the keeper's WireGuard key.
	HubKey  string          `json:"hubKey,omitempty"`
	Users   identity.Users  `json:"users"`
	Revoked revocation.List `json:"revoked"`
	// Cuts counts the times that the API's connections from outside had to be cut.
	Cuts int `json:"cuts,omitempty"`
	// Ahead is set while the API holds older Hosts than Machines, as after a restore.
	Ahead bool `json:"ahead,omitempty"`
	// Trial is set while nodes run what is not yet stored.
	Trial Trial `json:"trial,omitzero"`
}

// Trial keeps the leader from undoing a change that is being tried, and other commands from making theirs.
type Trial struct {
	// Attempt and By are as in the change.
	Attempt string    `json:"attempt"`
	By      string    `json:"by,omitempty"`
	Until   time.Time `json:"until"`
}

// UnderWay is false once whoever began the trial must be taken for dead.
func (t Trial) UnderWay() bool { return time.Now().Before(t.Until) }

// Cluster returns the description with its machines. It must not be changed.
func (r Record) Cluster() *spec.Cluster {
	r.Description.Machines = r.Machines
	return &r.Description
}

// With returns the record with another description, less what concerns only the computer that it comes from.
func (r Record) With(cluster *spec.Cluster) Record {
	r.FormatVersion, r.Description, r.Machines = Format, *cluster, cluster.Machines
	r.Description.Complete, r.Description.Kubeconfigs = true, nil
	return r
}

// After returns the record as the successor of another, and whether they differ. The serial goes by the clock, since a file can be lost.
func (r Record) After(before Record) (next Record, differs bool) {
	if r.Serial = before.Serial; spec.Alike(r, before) {
		return r, false
	}
	r.Serial = max(before.Serial+1, time.Now().UnixMilli())
	return r, true
}

// Newer goes by the epoch first, since members that went on in an earlier one may have written later.
func Newer(one, other Record) Record {
	if cmp.Or(cmp.Compare(other.Description.Epoch, one.Description.Epoch), cmp.Compare(other.Serial, one.Serial)) > 0 {
		return other
	}
	return one
}

// ConfigOf returns what a node should run. The caller's releases are in the folder.
func (r Record) ConfigOf(name, releasesDir string) (nodeconfig.Config, error) {
	cluster := r.Cluster()
	machine := cluster.Machine(name)
	if machine == nil {
		node, err := cluster.Node(name)
		if err != nil {
			return nodeconfig.Config{}, err
		}
		return nodeconfig.OfSandbox(cluster, *node), nil
	}
	config := nodeconfig.OfMachine(cluster, *machine, r.HubKey)
	// A machine of another architecture gets its release over SSH.
	if _, err := os.Stat(filepath.Join(releasesDir, config.Software.Release)); err != nil {
		config.Software.Release = ""
	}
	return config, nil
}

// Refusal is what the API servers must refuse.
func (r Record) Refusal() revocation.Refusal { return revocation.RefusalOf(r.Revoked, r.Users) }

// File is where the copy is kept, beside the keys.
func File(dir identity.AuthorityDir) string { return filepath.Join(string(dir), "record.json") }

// Load reads the copy.
func Load(dir identity.AuthorityDir) (Record, error) {
	stored, err := disk.ReadJSON[Record](File(dir), Format)
	if err != nil {
		return Record{}, err
	}
	return *stored, nil
}
