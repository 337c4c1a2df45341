package home

import "raftup.dev/raftup/internal/linux/disk"

const addonsFormat = 1

type addonsRecord struct {
	FormatVersion int    `json:"formatVersion"`
	Release       string `json:"release"`
}

// AddonsRelease returns the release that last installed the cluster's add-ons.
func (c Cluster) AddonsRelease() (string, error) {
	record, err := disk.ReadJSON[addonsRecord](c.AddonsFile(), addonsFormat)
	if err != nil {
		return "", err
	}
	return record.Release, nil
}

// SaveAddonsRelease notes that a release has installed them.
func (c Cluster) SaveAddonsRelease(release string) error {
	return disk.WriteJSON(c.AddonsFile(), addonsRecord{FormatVersion: addonsFormat, Release: release})
}
