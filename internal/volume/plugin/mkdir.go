package plugin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/volume/made"
)

// mkdir makes a folder, whose size nothing limits.
type mkdir struct{ folders Folders }

func (p mkdir) Create(_ context.Context, volume Volume) (Storage, error) {
	if volume.Block {
		return Storage{}, errors.New("the mkdir plugin cannot make a block device: use the ext4 plugin, or the class sized")
	}
	root, err := parseRoot(volume.Parameters, 0o700)
	if err != nil {
		return Storage{}, err
	}
	if volume.Path != "" {
		// A folder that has gone missing must not come back empty.
		return Storage{Path: volume.Path}, nil
	}
	p.folders = p.folders.Of(volume)
	storage := Storage{Path: p.path(volume)}
	// A clone's origin may have made it since, in a host folder that both have.
	if _, err := os.Lstat(storage.Path); err == nil {
		return storage, nil
	}
	folder, err := made.NewFolder(storage.Path)
	if err != nil {
		return Storage{}, err
	}
	if err := folder.SetOwner(root); err != nil {
		return Storage{}, err
	}
	return storage, errors.Join(disk.Sync(storage.Path), disk.Sync(p.folders.Plain))
}

// path names the claim too where the folder outlasts the cluster, so that its user can find it.
func (p mkdir) path(volume Volume) string {
	name := volume.ID
	if p.folders.Plain != p.folders.Volumes {
		name += "_" + volume.Namespace + "_" + strings.ReplaceAll(volume.Claim, "/", "_")
	}
	return filepath.Join(p.folders.Plain, name[:min(len(name), unix.NAME_MAX)])
}

func (p mkdir) Delete(_ context.Context, _ Volume, data made.Data) error { return data.Erase() }
