package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/disk"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// ResizeError reports a volume that works, but still has its old size.
type ResizeError struct{ Cause error }

func (e *ResizeError) Error() string { return e.Cause.Error() }
func (e *ResizeError) Unwrap() error { return e.Cause }

// Ensure makes a volume if it is new, and applies changed settings.
func (v *Volumes) Ensure(ctx context.Context, wanted store.Record) error {
	slot := v.lock(wanted.ID)
	defer slot.Unlock()
	record, err := v.Get(wanted.ID)
	switch {
	case errors.Is(err, ErrNotFound):
		if !wanted.Registered() {
			if _, err := v.Plugins.Get(wanted.Plugin); err != nil {
				return err
			}
		}
		// The record comes first, so that whatever the plugin leaves can be found.
		record, wanted.State = &wanted, store.Creating
		err = v.save(record)
	case err == nil && (!record.Wanted.SameSettings(wanted.Wanted) || record.AccessMode != wanted.AccessMode):
		record.Wanted, record.AccessMode = wanted.Wanted, wanted.AccessMode
		err = v.save(record)
	}
	if err != nil {
		return err
	}
	if record.State == store.Creating {
		return v.create(ctx, slot, record)
	}
	return cmp.Or(v.prepare(ctx, slot, record), checkWritable(record))
}

func (v *Volumes) create(ctx context.Context, slot *slot, record *store.Record) error {
	// An attempt that a crash cut short may still be at work.
	killStrays(record)
	if err := v.apply(ctx, record, record.Wanted); err != nil {
		return err
	}
	slot.restored = true
	return nil
}

// prepare makes a volume that exists fit for use.
func (v *Volumes) prepare(ctx context.Context, slot *slot, record *store.Record) error {
	if record.State != store.Ready {
		return fmt.Errorf("the volume's state is %s", record.State)
	}
	if err := v.keepHolding(record); err != nil {
		return err
	}
	// As in Nomad, create runs again after a restart, since a plugin's mounts are gone.
	if !slot.restored {
		if err := v.apply(ctx, record, record.Settings); err != nil {
			return err
		}
		slot.restored = true
	} else if err := v.checkData(record); err != nil {
		slot.restored = false
		return err
	}
	if !record.SameSettings(record.Wanted) {
		if err := v.apply(ctx, record, record.Wanted); err != nil {
			return &ResizeError{Cause: err}
		}
	}
	return nil
}

// apply runs the plugin's create, checks its answer, and only then changes the record.
func (v *Volumes) apply(ctx context.Context, record *store.Record, settings plugin.Settings) error {
	next := *record
	next.Settings, next.State = settings, store.Ready
	if record.Registered() {
		next.Path = record.HostPath
	} else {
		maker, err := v.Plugins.Get(record.Plugin)
		if err != nil {
			return err
		}
		if next.Storage, err = maker.Create(ctx, next.Volume); err != nil {
			return fmt.Errorf("plugin %s: %w", record.Plugin, err)
		}
	}
	// The ext4 plugin may round away growth of less than a block.
	if asked := settings.MinBytes > max(record.MinBytes, record.Bytes); asked && record.Plugin != volume.PluginExt4 &&
		record.Bytes > 0 && next.Bytes <= record.Bytes {
		return fmt.Errorf("plugin %s did not grow the volume", record.Plugin)
	}
	if err := v.checkData(&next); err != nil {
		return err
	}
	if record.State != next.State || record.Storage != next.Storage || !record.SameSettings(settings) {
		if err := v.save(&next); err != nil {
			return err
		}
	}
	*record = next
	return nil
}

func (v *Volumes) checkData(record *store.Record) error {
	data, err := v.openData(record)
	if err != nil {
		return err
	}
	return data.Close()
}

// Restore brings a volume back after a restart, without waiting for the API or a pod.
func (v *Volumes) Restore(ctx context.Context, id string) error {
	slot := v.lock(id)
	defer slot.Unlock()
	record, err := v.Get(id)
	if err != nil || record.State != store.Ready {
		return err
	}
	return v.prepare(ctx, slot, record)
}

// CleanUp removes what a failed first attempt left. It never touches a volume that was once ready.
func (v *Volumes) CleanUp(ctx context.Context, id string) error {
	defer v.lock(id).Unlock()
	record, err := v.Get(id)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil || record.State != store.Creating {
		return err
	}
	return v.erase(ctx, record, true)
}

// Delete erases a volume's data, unless it is only registered, and forgets it. A missing volume is no error.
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

func (v *Volumes) erase(ctx context.Context, record *store.Record, interrupted bool) error {
	if record.Registered() {
		return nil
	}
	maker, err := v.Plugins.Get(record.Plugin)
	if err != nil {
		return err
	}
	if interrupted {
		killStrays(record)
	}
	v.releaseDevices(record)
	if err = maker.Delete(ctx, record.Volume); err != nil {
		err = fmt.Errorf("plugin %s: %w", record.Plugin, err)
	}
	killStrays(record)
	if record.Path == "" {
		// The plugin never said what it made, so it may not know either.
		err = errors.Join(err, disk.RemoveTree(filepath.Join(v.Dir(), record.ID)))
	}
	return err
}

// killStrays ends whatever an external plugin left running for a volume.
func killStrays(record *store.Record) {
	if !record.Registered() && !volume.BuiltIn(record.Plugin) {
		killMarked(plugin.IDVariable(record.ID))
	}
}
