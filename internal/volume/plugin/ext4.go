package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/volume/loop"
	"raftup.dev/raftup/internal/volume/made"
)

const (
	blockSize = 4096
	// smallestFilesystem is the least that has room for a journal.
	smallestFilesystem = 8 << 20
	imageSuffix        = ".img"
	draftSuffix        = ".new"
)

// ext4 makes a file of a fixed size, and reserves its room. It holds an ext4 filesystem, or
// nothing for a block volume.
type ext4 struct {
	folders Folders
	// formatting bounds how many filesystems are made at once.
	formatting chan struct{}
}

func (p ext4) image(volume Volume) string {
	return filepath.Join(p.folders.Of(volume).Volumes, volume.ID+imageSuffix)
}

func (p ext4) Create(ctx context.Context, volume Volume) (Storage, error) {
	root, err := parseRoot(volume.Parameters, 0o755)
	if err != nil {
		return Storage{}, err
	}
	size, err := imageSize(volume)
	if err != nil {
		return Storage{}, err
	}
	storage := Storage{Path: p.image(volume), Bytes: max(size, volume.Bytes)}
	if volume.Path == "" {
		return storage, p.makeImage(ctx, volume, size, root)
	}
	if size > volume.Bytes {
		return storage, p.grow(storage, volume.Block)
	}
	return storage, nil
}

func imageSize(volume Volume) (int64, error) {
	if volume.Requested() == 0 {
		return 0, errors.New("the ext4 plugin needs a size")
	}
	size := (volume.Requested() + blockSize - 1) / blockSize * blockSize
	if volume.MaxBytes > 0 && size > volume.MaxBytes {
		size = max(size-blockSize, blockSize)
	}
	if !volume.Block && size < smallestFilesystem {
		if volume.MaxBytes > 0 && volume.MaxBytes < smallestFilesystem {
			return 0, errors.New("an ext4 filesystem needs at least 8MiB: raise the maximum size")
		}
		size = smallestFilesystem
	}
	return size, nil
}

// makeImage works on a draft, so that a file under the real name is always whole.
func (p ext4) makeImage(ctx context.Context, volume Volume, size int64, root made.Owner) error {
	select {
	case p.formatting <- struct{}{}:
		defer func() { <-p.formatting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	draft, err := made.NewFile(p.image(volume)+draftSuffix, size, p.folders.LeftFree(filepath.Dir(p.image(volume))))
	if err != nil {
		return err
	}
	if !volume.Block {
		if err := format(ctx, draft, root); err != nil {
			return err
		}
	}
	if err := disk.Sync(draft.Path()); err != nil {
		return err
	}
	return disk.Rename(draft.Path(), p.image(volume))
}

// Reserve takes the room for all of a file of the ext4 plugin, so that a full disk fails no write to it.
// The file has holes after a discard, in a clone, or if release 0.1.0 made it.
func (f Folders) Reserve(storage Storage) error {
	file, err := os.OpenFile(storage.Path, os.O_WRONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return disk.Reserve(file, storage.Bytes, f.LeftFree(storage.Path))
}

func (p ext4) grow(storage Storage, block bool) error {
	if err := cmp.Or(p.folders.Reserve(storage), disk.Sync(storage.Path)); err != nil {
		return err
	}
	if err := loop.Refresh(storage.Path); err != nil || block {
		return err
	}
	return growFilesystem(storage.Path)
}

func (p ext4) Delete(_ context.Context, _ Volume, data made.Data) error {
	devices, err := loop.Find(data.Path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, device := range devices {
		device.Close()
	}
	if len(devices) > 0 {
		return fmt.Errorf("something on the node still uses %s", devices[0].Name())
	}
	return data.Erase()
}
