package cgroup

import "raftup.dev/raftup/internal/linux/disk"

const recordFormat = 1

type record struct {
	FormatVersion int `json:"formatVersion"`
	Group
}

// Save records where the cgroup is, so that another process can use and remove it.
func (g Group) Save(path string) error { return disk.WriteJSON(path, record{recordFormat, g}) }

// Load reads what Save wrote.
func Load(path string) (Group, error) {
	saved, err := disk.ReadJSON[record](path, recordFormat)
	if err != nil {
		return Group{}, err
	}
	return saved.Group, nil
}
