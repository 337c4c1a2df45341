package backup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
)

// Series is one kind of the backups that a cluster keeps in its own folder.
type Series struct {
	prefix string
	kept   int
}

// The series.
var (
	Daily         = Series{"daily-", 5}
	BeforeUpgrade = Series{"before-upgrade-", 3}
)

// Files lists them from the oldest to the newest.
func (s Series) Files(folder home.Cluster) (paths []string) {
	entries, _ := os.ReadDir(folder.BackupsDir()) // There are none.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), s.prefix) {
			paths = append(paths, filepath.Join(folder.BackupsDir(), entry.Name()))
		}
	}
	return paths
}

// Newest is the time of the one that is nearest to now, or zero. That is not the last by name if the clock was once ahead.
func (s Series) Newest(folder home.Cluster) (newest time.Time) {
	for _, file := range s.Files(folder) {
		if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()).Abs() < time.Since(newest).Abs() {
			newest = info.ModTime()
		}
	}
	return newest
}

// Add makes another, and only then removes the oldest.
func (s Series) Add(folder home.Cluster, save func(*os.File) error) (string, error) {
	if err := disk.MakeFolder(folder.BackupsDir(), 0o700); err != nil {
		return "", err
	}
	// A crash may have left some.
	leftovers := Series{prefix: "." + s.prefix}.Files(folder)
	earlier := s.Files(folder)
	name := filepath.Join(folder.BackupsDir(), s.prefix+time.Now().UTC().Format("20060102-150405")+".zip")
	pending, err := renameio.NewPendingFile(name, renameio.WithTempDir(folder.BackupsDir()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return "", err
	}
	defer func() { _ = pending.Cleanup() }()
	if err := save(pending.File); err != nil {
		return "", err
	}
	if err := errors.Join(pending.CloseAtomicallyReplace(), disk.Sync(folder.BackupsDir())); err != nil {
		return "", err
	}
	for _, old := range slices.Concat(leftovers, earlier[:max(0, len(earlier)+1-s.kept)]) {
		err = errors.Join(err, disk.RemoveFile(old))
	}
	return name, err
}

// KeepDaily adds one unless there is one of the last day. It goes by the wall clock, which moves on while a computer sleeps.
func KeepDaily(folder home.Cluster, databaseSize func() (int64, error), save func(*os.File) error) error {
	if time.Since(Daily.Newest(folder)).Abs() < 24*time.Hour {
		return nil
	}
	size, err := databaseSize()
	if err != nil {
		return err
	} else if room, _ := disk.Room(folder.Dir); room < size+disk.GuardedRoom {
		return fmt.Errorf("%w on the disk", disk.ErrNoRoom)
	}
	_, err = Daily.Add(folder, save)
	return err
}
