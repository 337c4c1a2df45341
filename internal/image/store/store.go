// Package store keeps the images that were loaded into one cluster.
package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/linux/disk"
)

const formatVersion = 1

type catalogFile struct {
	FormatVersion int     `json:"formatVersion"`
	Images        Catalog `json:"images"`
}

// Store is a folder inside the cluster's. Anybody may read it at any time; a writer holds Lock.
type Store string

// Blobs holds the content of the catalog's images.
func (s Store) Blobs() blob.Dir { return blob.Dir(s.path("blobs")) }

// Catalog returns the loaded images.
func (s Store) Catalog() (Catalog, error) {
	file, err := disk.ReadJSON[catalogFile](s.path("catalog.json"), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return file.Images, nil
}

// Save replaces the catalog. The keeper's must have its blobs in Blobs already.
func (s Store) Save(catalog Catalog) error {
	return errors.Join(disk.WriteJSON(s.path("catalog.json"), catalogFile{FormatVersion: formatVersion, Images: catalog}), disk.Sync(filepath.Dir(string(s))))
}

// Lock waits until no other process changes the store.
func (s Store) Lock(ctx context.Context) (unlock func(), err error) {
	// Not MkdirAll, which would bring back the folder of a deleted cluster.
	if err := os.Mkdir(string(s), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return disk.Lock(ctx, string(s))
}

// Stage makes a folder for blobs that are not yet checked. If the process dies
// before it calls discard, Collect removes the folder.
func (s Store) Stage(ctx context.Context) (dir blob.Dir, discard func(), err error) {
	unlockStore, err := s.Lock(ctx)
	if err != nil {
		return "", nil, err
	}
	defer unlockStore()
	path, err := os.MkdirTemp(string(s), "staging-")
	if err != nil {
		return "", nil, err
	}
	unlock, err := disk.TryLock(path)
	if err != nil {
		return "", nil, err
	}
	return blob.Dir(path), func() {
		_ = disk.RemoveTree(path)
		unlock()
	}, nil
}

// Import links the blobs of staged images into Blobs. The caller holds Lock.
func (s Store) Import(staging blob.Dir, images []Image) error {
	if err := os.Mkdir(string(s.Blobs()), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, staged := range images {
		for _, id := range staged.Blobs {
			if err := s.Blobs().Link(staging.Path(id), id); err != nil {
				return err
			}
		}
	}
	return nil
}

// Collect removes the blobs that no image uses, and what killed loads left. It also keeps those of the given images. The caller holds Lock.
func (s Store) Collect(kept ...Image) error {
	catalog, err := s.Catalog()
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, loaded := range append(catalog, kept...) {
		for _, id := range loaded.Blobs {
			used[id.Encoded()] = true
		}
	}
	var failures []error
	for _, entry := range entries(string(s.Blobs())) {
		if !used[entry.Name()] {
			failures = append(failures, os.Remove(filepath.Join(string(s.Blobs()), entry.Name())))
		}
	}
	for _, entry := range entries(string(s)) {
		if staging, _ := filepath.Match("staging-*", entry.Name()); !staging {
			continue
		}
		if unlock, err := disk.TryLock(s.path(entry.Name())); err == nil {
			failures = append(failures, disk.RemoveTree(s.path(entry.Name())))
			unlock()
		}
	}
	return errors.Join(failures...)
}

func (s Store) path(name string) string { return filepath.Join(string(s), name) }

// entries lists a folder that may not exist yet.
func entries(dir string) []os.DirEntry {
	list, _ := os.ReadDir(dir)
	return list
}
