package cache

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
)

// Limits say what Prune keeps.
type Limits struct {
	// Size is the most that stays, in bytes. The least recently used goes first.
	Size int64
	// UsedSince is the oldest last use that stays.
	UsedSince time.Time
	// Spare, if set, keeps what was used after it, whatever its size.
	Spare time.Time
}

// StandingLimits are applied after every download. They spare the last hour's
// content, so that an image larger than the cache still crosses the network once.
func StandingLimits(now time.Time) Limits {
	return Limits{Size: 20 << 30, UsedSince: now.AddDate(0, 0, -30), Spare: now.Add(-time.Hour)}
}

// Pruned is the result of Prune, in bytes.
type Pruned struct {
	Removed int64 `json:"removedBytes"`
	Kept    int64 `json:"keptBytes"`
}

type cachedFile struct {
	path string
	fs.FileInfo
}

// Prune removes what exceeds the limits from a cache's folder. It is safe
// while clusters run: open files stay readable and loaded images have links of their own.
func Prune(dir string, limits Limits) (Pruned, error) {
	files, err := list(filepath.Join(dir, layoutVersion))
	if err != nil {
		return Pruned{}, err
	}
	slices.SortFunc(files, func(a, b cachedFile) int { return b.ModTime().Compare(a.ModTime()) })
	var pruned Pruned
	var total int64
	for _, file := range files {
		total += file.Size()
		spared := !limits.Spare.IsZero() && file.ModTime().After(limits.Spare)
		removed := false
		if !spared && (total > limits.Size || file.ModTime().Before(limits.UsedSince) || strings.HasSuffix(file.path, partialSuffix)) {
			if removed, err = removeIdle(file.path); err != nil {
				return pruned, err
			}
		}
		if removed {
			pruned.Removed += file.Size()
		} else {
			pruned.Kept += file.Size()
		}
	}
	return pruned, nil
}

// list names only the cache's own folders, since removal must not wander into a mount.
func list(root string) ([]cachedFile, error) {
	dirs := []string{filepath.Join(root, "public"), filepath.Join(root, "tags")}
	endpoints, _ := os.ReadDir(filepath.Join(root, "private"))
	for _, entry := range endpoints {
		dirs = append(dirs, filepath.Join(root, "private", entry.Name()))
	}
	var files []cachedFile
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				files = append(files, cachedFile{filepath.Join(dir, entry.Name()), info})
			}
		}
	}
	return files, nil
}

// removeIdle leaves a running download alone.
func removeIdle(path string) (removed bool, err error) {
	if strings.HasSuffix(path, partialSuffix) {
		unlock, err := disk.TryLock(path)
		if err != nil {
			return errors.Is(err, fs.ErrNotExist), nil
		}
		defer unlock()
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, nil
}

func (c *Cache) pruneToLimits() {
	if _, err := Prune(c.config.Dir, StandingLimits(time.Now())); err != nil {
		slog.Warn("prune the image cache", "error", err)
	}
}
