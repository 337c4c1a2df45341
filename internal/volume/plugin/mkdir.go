package plugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/disk"
)

// mkdir makes a folder, whose size nothing limits.
type mkdir struct{ volumesDir string }

func (p mkdir) Create(_ context.Context, volume Volume) (Storage, error) {
	if volume.Block {
		return Storage{}, errors.New("the mkdir plugin cannot make a block device: use the ext4 plugin, or the class sized")
	}
	root, err := parseRoot(volume.Parameters, 0o700)
	if err != nil {
		return Storage{}, err
	}
	storage := Storage{Path: filepath.Join(p.volumesDir, volume.ID)}
	if volume.Path != "" {
		// A folder that has gone missing must not come back empty.
		return storage, nil
	}
	if err := os.Mkdir(storage.Path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return Storage{}, err
	}
	if err := root.apply(storage.Path); err != nil {
		return Storage{}, fmt.Errorf("set the owner and mode: %w", err)
	}
	return storage, syncPath(p.volumesDir)
}

func (p mkdir) Delete(_ context.Context, volume Volume) error {
	return disk.RemoveTree(filepath.Join(p.volumesDir, volume.ID))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
