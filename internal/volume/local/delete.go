package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// CleanUp removes what a failed first attempt left. It never touches a volume that was once ready.
func (v *Volumes) CleanUp(ctx context.Context, id string) error {
	defer v.lock(id).Unlock()
	record, err := v.Get(id)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil || record.State != store.Creating {
		return err
	}
	return errors.Join(v.erase(ctx, record, true), v.holds.Release(id))
}

// Delete erases as much of a volume's data as is raftup's to erase, and forgets it. A missing volume is no error.
func (v *Volumes) Delete(ctx context.Context, id string) error {
	return v.DeleteThen(ctx, id, func() error { return nil })
}

// DeleteThen is Delete with a last step, which must succeed before the volume is forgotten.
func (v *Volumes) DeleteThen(ctx context.Context, id string, lastStep func() error) error {
	defer v.lock(id).Unlock()
	record, err := v.Get(id)
	if errors.Is(err, ErrNotFound) {
		return v.forget(id)
	} else if err != nil {
		return err
	}
	if len(record.Mounts) > 0 {
		return fmt.Errorf("pod %s still has the volume mounted", record.Mounts[0].Pod)
	}
	interrupted := record.State != store.Ready
	record.State = store.Deleting
	// Deleting is the cure for a full disk. After a crash, whatever asked for it still does.
	if err := v.save(record); err != nil && !errors.Is(err, unix.ENOSPC) {
		return err
	}
	if err := v.erase(ctx, record, interrupted); err != nil {
		return err
	}
	if err := lastStep(); err != nil {
		return err
	}
	return v.forget(id)
}

// Abandon forgets a volume, and leaves its data.
func (v *Volumes) Abandon(id string) error {
	defer v.lock(id).Unlock()
	return v.forget(id)
}

// erase runs a plugin's delete only for an answer that this node accepted as newly made. Nobody
// can tell what else a plugin would erase: it may work out a path from the volume's name.
func (v *Volumes) erase(ctx context.Context, record *store.Record, interrupted bool) error {
	if record.Registered() {
		return nil
	}
	if interrupted {
		killStrays(record)
	}
	v.releaseDevices(record)
	if record.Path == "" {
		return v.clearLeftovers(record)
	}
	if record.Cloned && !volume.BuiltIn(record.Plugin) {
		killStrays(record)
		return v.eraseWithoutPlugin(record)
	}
	data, err := v.own(record)
	if isForeign(err) {
		slog.Info("a deleted volume's data stays", "volume", record.Title(), "reason", err)
		killStrays(record)
		_, err = v.unmountLeftovers(record)
		return err
	} else if err != nil {
		return err
	}
	maker, err := v.Plugins.Get(record.Plugin)
	if err != nil {
		return err
	}
	defer killStrays(record)
	if err := maker.Delete(ctx, record.Volume, data); err != nil {
		return fmt.Errorf("plugin %s: %w", record.Plugin, err)
	}
	return nil
}

// eraseWithoutPlugin removes a volume's own folder or file, and its leftovers.
func (v *Volumes) eraseWithoutPlugin(record *store.Record) error {
	if err := v.clearLeftovers(record); err != nil || record.Path == "" {
		return err
	}
	data, err := v.own(record)
	if isForeign(err) {
		return nil
	} else if err != nil {
		return err
	}
	if info, err := os.Lstat(data.Path()); err == nil && info.Mode().Type() == fs.ModeDevice {
		return nil
	}
	return data.Erase()
}

// EraseAll is for a node that has stopped for good. It runs no plugin, and keeps the records of volumes whose disk is away.
func (v *Volumes) EraseAll() error {
	records, err := v.List()
	if err != nil {
		return err
	}
	for _, record := range records {
		if !record.Registered() {
			err = v.eraseWithoutPlugin(&record)
		}
		if _, away := errors.AsType[*DiskAwayError](err); away {
			err = nil
		} else if err == nil {
			err = v.forget(record.ID)
		}
		if err != nil {
			return fmt.Errorf("erase volume %s: %w", record.Title(), err)
		}
	}
	return nil
}

// killStrays ends whatever an external plugin left running for a volume.
func killStrays(record *store.Record) {
	if !record.Registered() && !volume.BuiltIn(record.Plugin) {
		killMarked(plugin.IDVariable(record.ID))
	}
}
