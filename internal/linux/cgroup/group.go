package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Group is one cgroup: a folder in each hierarchy.
type Group struct {
	Dirs []string `json:"dirs"`
}

// Child names a cgroup directly below this one.
func (g Group) Child(name string) Group {
	child := Group{Dirs: make([]string, len(g.Dirs))}
	for i, dir := range g.Dirs {
		child.Dirs[i] = filepath.Join(dir, name)
	}
	return child
}

// Create makes the cgroup if it is missing. Its parent must exist.
func (g Group) Create() error {
	for _, dir := range g.Dirs {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if Unified() {
			continue
		}
		// A v1 cpuset starts with no CPUs or memory nodes, and then admits no process.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			if inherited := readFields(filepath.Dir(dir), name); len(inherited) > 0 && len(readFields(dir, name)) == 0 {
				if err := write(dir, name, inherited[0]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Join makes the cgroup if it is missing, and moves a process into it.
func (g Group) Join(pid int) error {
	if err := g.Create(); err != nil {
		return err
	}
	for _, dir := range g.Dirs {
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// Delegate hands the controllers down to the children. On v2, the cgroup must hold no process itself.
func (g Group) Delegate() error {
	if !Unified() {
		return nil
	}
	if missing := g.Lacks(); len(missing) > 0 {
		return fmt.Errorf("%s lacks the controllers %s", g.Dirs[0], strings.Join(missing, ", "))
	}
	return write(g.Dirs[0], "cgroup.subtree_control", "+"+strings.Join(g.controllers(), " +"))
}

// Lacks lists the required controllers that a cgroup on v2 does not have.
func (g Group) Lacks() []string { return without(Required(), g.controllers()) }

func (g Group) controllers() []string { return readFields(g.Dirs[0], "cgroup.controllers") }

// LimitCPU caps the CPU time of the cgroup and all below it, in thousandths of a core.
func (g Group) LimitCPU(milliCPUs int64) error {
	const period = 100_000 // microseconds, the kernel's default
	quota := strconv.FormatInt(milliCPUs*period/1000, 10)
	if Unified() {
		return write(g.Dirs[0], "cpu.max", quota)
	}
	for _, dir := range g.Dirs {
		if err := write(dir, "cpu.cfs_quota_us", quota); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.New("this kernel cannot limit CPU time: it lacks CONFIG_CFS_BANDWIDTH")
}

// Remove deletes the cgroup and all below it. It waits for killed processes to leave.
func (g Group) Remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, dir := range g.Dirs {
		for {
			err := removeTree(dir)
			if err == nil {
				break
			}
			if !errors.Is(err, unix.EBUSY) || ctx.Err() != nil {
				return err
			}
			// On v1, a killed process does not end while it is frozen.
			_ = g.ThawAll() // If that fails and matters, so does the removal.
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) {
		return &fs.PathError{Op: "remove the cgroup", Path: dir, Err: err}
	}
	return nil
}

func write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}
