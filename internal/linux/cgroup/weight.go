package cgroup

import (
	"errors"
	"io/fs"
	"strconv"
)

// Weigh gives the cgroup a percentage of an ordinary sibling's share of a busy CPU.
func (g Group) Weigh(percent int) error {
	if Unified() {
		return write(g.Dirs[0], "cpu.weight", strconv.Itoa(percent))
	}
	for _, dir := range g.Dirs {
		if err := write(dir, "cpu.shares", strconv.Itoa(1024*percent/100)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Above is the cgroup directly above this one.
func (g Group) Above() Group { return g.Child("..") }
