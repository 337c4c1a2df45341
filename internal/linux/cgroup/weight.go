package cgroup

import (
	"errors"
	"io/fs"
	"strconv"
)

// Favour gives the cgroup several times a sibling's share of a busy CPU.
func (g Group) Favour(times int) error {
	if Unified() {
		return write(g.Dirs[0], "cpu.weight", strconv.Itoa(100*times))
	}
	for _, dir := range g.Dirs {
		if err := write(dir, "cpu.shares", strconv.Itoa(1024*times)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
