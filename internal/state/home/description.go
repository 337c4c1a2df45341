package home

import (
	"errors"
	"io/fs"
	"path/filepath"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

const hostsFormat = 1

// Hosts is the keeper's last view of the machines' Hosts. It needs one in order to open the tunnel before there is an API.
type Hosts struct {
	FormatVersion int `json:"formatVersion"`
	// Ahead is set while the API holds older Hosts than these, as after a restore. The keeper then puts these in their place.
	Ahead    bool           `json:"ahead,omitempty"`
	Machines []spec.Machine `json:"machines"`
}

// HostsFile holds that view.
func (c Cluster) HostsFile() string { return filepath.Join(c.Dir, "hosts.json") }

// LoadHosts takes a missing or damaged view for an empty one, which the keeper fills from the API.
func (c Cluster) LoadHosts() (Hosts, error) {
	hosts, err := disk.ReadJSON[Hosts](c.HostsFile(), hostsFormat)
	if _, isNewer := errors.AsType[*disk.NewerFormatError](err); isNewer {
		return Hosts{}, err
	} else if err != nil {
		return Hosts{}, nil
	}
	return *hosts, nil
}

// SaveHosts is for the keeper, and for whoever has locked a stopped cluster.
func (c Cluster) SaveHosts(hosts Hosts) error {
	hosts.FormatVersion = hostsFormat
	return disk.WriteJSON(c.HostsFile(), hosts)
}

// Load reads the cluster's description.
func (c Cluster) Load() (*spec.Cluster, error) {
	stored, err := disk.ReadJSON[struct {
		spec.Cluster
		// Machines are here in format 1.
		Machines []spec.Machine `json:"machines"`
	}](c.SpecFile(), spec.FormatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &NotFoundError{c.Name}
	} else if err != nil {
		return nil, err
	}
	hosts := Hosts{Machines: stored.Machines}
	if stored.FormatVersion == spec.FormatVersion {
		if hosts, err = c.LoadHosts(); err != nil {
			return nil, err
		}
	}
	stored.Cluster.Machines = hosts.Machines
	return &stored.Cluster, nil
}

// Save replaces the cluster's description but for its machines, for whoever holds the
// cluster's lock. An unchanged one is not written, so that a cluster starts on a full disk.
func (c Cluster) Save(cluster *spec.Cluster) error {
	if cluster.FormatVersion < spec.FormatVersion && len(cluster.Machines) > 0 {
		if err := c.SaveHosts(Hosts{Ahead: true, Machines: cluster.Machines}); err != nil {
			return err
		}
	}
	cluster.FormatVersion = spec.FormatVersion
	if stored, err := c.Load(); err == nil && spec.Alike(stored, cluster) {
		return nil
	}
	return disk.WriteJSON(c.SpecFile(), cluster)
}
