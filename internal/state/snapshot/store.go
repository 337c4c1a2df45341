package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
	"raftup.dev/raftup/internal/state/spec"
)

// draftPrefix marks a folder that is being filled or removed. Whoever works on it holds its lock.
const draftPrefix = ".draft-"

// Store holds the snapshots of a state folder.
type Store struct{ Home home.Home }

// Snapshot is an open snapshot, which cannot be deleted until it is closed.
type Snapshot struct {
	Manifest Manifest
	// FromFile marks a snapshot that may have been made anywhere.
	FromFile bool

	dir    string
	tree   *filetree.Tree
	unlock func()
}

// ValidateName checks a snapshot's name, which becomes a folder's.
func ValidateName(name string) error {
	if spec.ValidateName(name) != nil {
		return fmt.Errorf("%q cannot name a snapshot: use up to %d lower-case letters, digits, hyphens and dots, with a letter or digit at each end",
			name, spec.MaxNameLength)
	}
	return nil
}

func (s Store) path(name string) string { return filepath.Join(s.Home.SnapshotsDir(), name) }

func (s *Snapshot) dataDir() string { return filepath.Join(s.dir, dataName) }

// Has reports whether a snapshot of that name is stored.
func (s Store) Has(name string) bool {
	if ValidateName(name) != nil {
		return false
	}
	_, err := os.Lstat(s.path(name))
	return err == nil
}

// CheckFree fails unless a new snapshot can have the name.
func (s Store) CheckFree(name string) error {
	if s.Has(name) {
		return errTaken(name)
	}
	return ValidateName(name)
}

func errTaken(name string) error {
	return fmt.Errorf("a snapshot named %[1]q exists already: choose another name, or remove it with `raftup snapshot delete %[1]s`", name)
}

// Draft returns an empty snapshot, which Close removes unless it is kept.
func (s Store) Draft(ctx context.Context) (*Snapshot, error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	unlock, err := s.Home.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	draft := &Snapshot{dir: s.newDraftPath()}
	if err := disk.MakeFolder(draft.dir, 0o700); err != nil {
		return nil, err
	}
	draft.unlock, err = disk.TryLock(draft.dir)
	return draft, err
}

func (s Store) newDraftPath() string { return s.path(draftPrefix + rand.Text()) }

// sweep removes the drafts of commands that were killed.
func (s Store) sweep(ctx context.Context) error {
	// Under this lock, no draft is between being made and being locked.
	unlock, err := s.Home.Lock(ctx)
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(s.Home.SnapshotsDir())
	var abandoned []*Snapshot
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), draftPrefix) {
			if unlock, err := disk.TryLock(s.path(entry.Name())); err == nil {
				abandoned = append(abandoned, &Snapshot{dir: s.path(entry.Name()), unlock: unlock})
			}
		}
	}
	unlock()
	for _, draft := range abandoned {
		err = errors.Join(err, draft.Close())
	}
	return err
}

// Keep stores a captured draft under a name, whole or not at all.
func (s Store) Keep(ctx context.Context, draft *Snapshot, name string) error {
	header, err := newHeader(draft.Manifest, draft.tree)
	if err != nil {
		return err
	}
	if err := filetree.Space(draft.dir).Check(int64(len(header.index))); err != nil {
		return err
	}
	for _, part := range header.parts() {
		if err := os.WriteFile(filepath.Join(draft.dir, part.name), *part.content, 0o600); err != nil {
			return err
		}
	}
	if err := disk.SyncTree(ctx, draft.dir); err != nil {
		return err
	}
	// A stored snapshot is never an empty folder, so this replaces none.
	if err := disk.Rename(draft.dir, s.path(name)); errors.Is(err, fs.ErrExist) {
		return errTaken(name)
	} else if err != nil {
		return err
	}
	draft.dir = s.path(name)
	draft.tree.DataDir = draft.dataDir()
	return nil
}

// Open verifies a stored snapshot. Many may have it open at once.
func (s Store) Open(ctx context.Context, name string) (_ *Snapshot, err error) {
	stored := &Snapshot{dir: s.path(name)}
	if stored.unlock, err = disk.LockShared(ctx, stored.dir); err != nil {
		return nil, err
	}
	stored.Manifest, stored.tree, err = readHeader(stored.dataDir(), stored.readPart)
	if err == nil {
		err = stored.tree.Verify(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	return stored, nil
}

func (s *Snapshot) readPart(part part) ([]byte, error) {
	file, err := os.Open(filepath.Join(s.dir, part.name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, filetree.Damaged("%s is missing", part.name)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return part.read(file)
}

// Restore makes the cluster's files in its new folder. They are not yet safe from a power cut.
func (s *Snapshot) Restore(ctx context.Context, clusterDir string) error {
	return s.tree.Restore(ctx, clusterDir)
}

// Close lets go of a snapshot, and removes a draft.
func (s *Snapshot) Close() error {
	defer s.unlock()
	if strings.HasPrefix(filepath.Base(s.dir), draftPrefix) {
		return disk.RemoveTree(s.dir)
	}
	return nil
}

// Delete removes a snapshot, and reports whether there was one. It waits for the clones that are being made of it.
func (s Store) Delete(ctx context.Context, name string) (existed bool, err error) {
	if err := ValidateName(name); err != nil {
		return false, err
	}
	doomed := &Snapshot{dir: s.newDraftPath()}
	if doomed.unlock, err = disk.Lock(ctx, s.path(name)); errors.Is(err, fs.ErrNotExist) {
		return false, s.sweep(ctx)
	} else if err != nil {
		return false, err
	}
	// As a draft, what an interruption leaves is no snapshot, and is swept up later.
	return true, errors.Join(disk.Rename(s.path(name), doomed.dir), doomed.Close(), s.sweep(ctx))
}
