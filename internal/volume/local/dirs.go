package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/volume/store"
)

// resolveAll follows links, since a volume's place is compared with its folder.
func resolveAll(dirs []string) (resolved []string) {
	for _, dir := range dirs {
		target, _ := filepath.EvalSymlinks(dir) // Its disk may come later.
		resolved = append(resolved, cmp.Or(target, dir))
	}
	return resolved
}

func (v *Volumes) allDirs() []string { return append(slices.Clone(v.dirs), v.folders.Volumes) }

// Dir is the folder that gets the next volume: of those that are there, the one with the most room.
func (v *Volumes) Dir() string {
	best, most := v.folders.Volumes, int64(math.MinInt64)
	for _, dir := range v.dirs {
		room, err := disk.Room(dir)
		if room -= v.folders.LeftFree(dir); err == nil && room > most {
			best, most = dir, room
		}
	}
	return best
}

// chooseDir makes no folder, since one that is missing may be on a disk that is not mounted.
func (v *Volumes) chooseDir() (string, error) {
	if dir := v.Dir(); dir != v.folders.Volumes {
		return dir, nil
	} else if len(v.dirs) > 0 {
		return "", fmt.Errorf("none of the node's volume folders exists, such as %s: mount its disk", v.dirs[0])
	}
	return "", nil
}

func (v *Volumes) dirOf(record *store.Record) string { return cmp.Or(record.Dir, v.folders.Volumes) }

// A machine keeps a copy of each record in the volume's folder, from which a system that was reinstalled
// serves the volume again. The record in the state folder stays the one that counts, since it knows of a disk that is away.

// copiesIn stands to a volume folder as the state folder does to the records.
func copiesIn(dir string) string { return filepath.Join(dir, ".raftup") }

// saveCopy only logs a failure, since the volume works without it. The agent's next start tries again.
func (v *Volumes) saveCopy(record store.Record) {
	if _, err := os.Stat(record.Path); v.inSandbox || record.State == store.Creating || err != nil {
		return
	}
	record.Mounts = nil
	if copied, err := store.Load(copiesIn(v.dirOf(&record)), record.ID); err == nil && reflect.DeepEqual(copied, &record) {
		return
	}
	if err := store.Save(copiesIn(v.dirOf(&record)), &record); err != nil {
		slog.Warn("cannot keep a copy of a volume's record beside its data", "volume", record.Title(), "error", err)
	}
}

func (v *Volumes) removeCopy(id string) (err error) {
	dirs := v.allDirs()
	if record, err := store.Load(v.stateDir, id); err == nil {
		dirs = append(dirs, v.dirOf(record))
	}
	for _, dir := range dirs {
		if removeErr := store.Remove(copiesIn(dir), id); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
		// Both stay if they hold anything.
		_, _ = unix.Rmdir(filepath.Join(copiesIn(dir), store.Folder)), unix.Rmdir(copiesIn(dir))
	}
	return err
}

// recover makes a record of a copy. A missing one is fs.ErrNotExist.
func (v *Volumes) recover(id string) (*store.Record, error) {
	if v.inSandbox {
		return nil, fs.ErrNotExist
	}
	for _, dir := range v.allDirs() {
		// One whose folder is mounted elsewhere by now has wrong paths.
		if record, err := store.Load(copiesIn(dir), id); err == nil && v.dirOf(record) == dir {
			return record, store.Save(v.stateDir, record)
		}
	}
	return nil, fs.ErrNotExist
}

// matchCopies gives each record a copy, and each copy a record.
func (v *Volumes) matchCopies() {
	if v.inSandbox {
		return
	}
	records, _ := v.List() // A damaged record is reported on its HostVolume.
	for _, record := range records {
		v.saveCopy(record)
	}
	for _, dir := range v.allDirs() {
		copies, _ := store.List(copiesIn(dir))
		for _, copied := range copies {
			if _, err := v.Get(copied.ID); err != nil {
				slog.Warn("cannot take up a volume from its folder", "volume", copied.Title(), "folder", dir, "error", err)
			}
		}
	}
}
