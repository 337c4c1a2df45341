package nodeconfig

import (
	"errors"
	"io/fs"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

const peersFormat = 1

// storedPeers let a machine find the others before it has heard from any.
type storedPeers struct {
	FormatVersion int         `json:"formatVersion"`
	Peers         []spec.Peer `json:"peers"`
}

// LoadPeers returns a machine's peers other than the hub. It has none until they are saved.
func LoadPeers(path string) ([]spec.Peer, error) {
	stored, err := disk.ReadJSON[storedPeers](path, peersFormat)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return stored.Peers, nil
}

// SavePeers replaces them.
func SavePeers(path string, peers []spec.Peer) error {
	return disk.WriteJSON(path, storedPeers{peersFormat, peers})
}
