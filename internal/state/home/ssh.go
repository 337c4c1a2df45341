package home

import (
	"path/filepath"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

const sshFormat = 1

type storedSSH struct {
	FormatVersion int      `json:"formatVersion"`
	SSH           spec.SSH `json:"ssh"`
}

func (c Cluster) sshFile() string { return filepath.Join(c.Dir, "ssh.json") }

// UsualSSH is how this computer reaches the machines that another has enrolled. Without the file, OpenSSH's configuration decides.
func (c Cluster) UsualSSH() spec.SSH {
	if stored, err := disk.ReadJSON[storedSSH](c.sshFile(), sshFormat); err == nil {
		return stored.SSH
	}
	return spec.SSH{}
}

// SaveUsualSSH is for whoever holds the cluster's lock.
func (c Cluster) SaveUsualSSH(usual spec.SSH) error {
	return disk.WriteJSON(c.sshFile(), storedSSH{sshFormat, usual})
}
