package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// freezer is how one version of cgroups stops processes.
type freezer struct {
	control, freeze, thaw string
	// status holds frozen, word by word, once every process has stopped.
	status string
	frozen []string
}

func ownFreezer() freezer {
	if Unified() {
		return freezer{control: "cgroup.freeze", freeze: "1", thaw: "0", status: "cgroup.events", frozen: []string{"frozen", "1"}}
	}
	return freezer{control: "freezer.state", freeze: "FROZEN", thaw: "THAWED", status: "freezer.state", frozen: []string{"FROZEN"}}
}

// dir is the group's folder in the freezer's hierarchy.
func (f freezer) dir(g Group) (string, error) {
	for _, dir := range g.Dirs {
		if _, err := os.Stat(filepath.Join(dir, f.control)); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("the cgroup's %s: %w", f.control, fs.ErrNotExist)
}

// Freeze stops every process in the cgroup and below it, and waits until they
// have stopped. The caller thaws it, also after an error.
func (g Group) Freeze(ctx context.Context) error {
	freezer := ownFreezer()
	dir, err := freezer.dir(g)
	if err != nil {
		return err
	}
	for try, nextThaw := 1, 10; ; try++ {
		// On v1, a process in exec waits for its other threads to end, which they cannot while they are frozen.
		control := freezer.freeze
		if try == nextThaw {
			control, nextThaw = freezer.thaw, 2*nextThaw
		}
		// It also takes another write there to catch a process that the last one missed.
		if err := write(dir, freezer.control, control); err != nil || control == freezer.freeze && g.Frozen() {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Frozen reports whether every process in the cgroup and below it has stopped.
func (g Group) Frozen() bool {
	freezer := ownFreezer()
	dir, err := freezer.dir(g)
	if err != nil {
		return false
	}
	for words := range slices.Chunk(readFields(dir, freezer.status), len(freezer.frozen)) {
		if slices.Equal(words, freezer.frozen) {
			return true
		}
	}
	return false
}

// Thaw undoes Freeze. A cgroup that does not exist is no error.
func (g Group) Thaw() error {
	freezer := ownFreezer()
	dir, err := freezer.dir(g)
	if err == nil {
		err = write(dir, freezer.control, freezer.thaw)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// ThawAll also thaws the cgroups below this one that were frozen by themselves.
func (g Group) ThawAll() error {
	dir, err := ownFreezer().dir(g)
	if err != nil {
		return nil // It does not exist.
	}
	return filepath.WalkDir(dir, func(below string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // A cgroup may go at any time.
		}
		return Group{Dirs: []string{below}}.Thaw()
	})
}
