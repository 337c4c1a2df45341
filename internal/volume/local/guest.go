package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// The control plane makes and deletes a shared volume. The other sandboxes are its guests, and keep no record of it.

// GetAsGuest describes a shared volume by what its folder shows.
func (v *Volumes) GetAsGuest(id string) (*store.Record, error) {
	if v.folders.Shared == "" || len(validation.IsDNS1123Label(id)) > 0 {
		return nil, ErrNotFound
	}
	path := filepath.Join(v.folders.Shared, id)
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return nil, ErrNotFound
	}
	return &store.Record{State: store.Ready, Plugin: volume.PluginShared, Volume: plugin.Volume{ID: id, Storage: plugin.Storage{Path: path}}}, nil
}

// publishToGuest mounts anew each time, since nothing says whether an earlier attempt got to its end.
func (v *Volumes) publishToGuest(ctx context.Context, id string, request Request) error {
	record, err := v.GetAsGuest(id)
	if err != nil {
		return err
	}
	if made.Filling(record.Path) {
		return errImportUnfinished
	}
	if err := errors.Join(admit(record, request), unmount(request.Target)); err != nil {
		return err
	}
	request.ReadOnly = request.ReadOnly || slices.Contains(request.Options, "ro")
	if err = v.mountFilesystem(record, request, false); err == nil && request.Group != nil && !request.ReadOnly {
		err = v.applyGroup(ctx, record, request.Target, *request.Group)
	}
	if err != nil {
		return errors.Join(err, unmount(request.Target))
	}
	return nil
}
