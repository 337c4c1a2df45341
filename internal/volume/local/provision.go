package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/loop"
	"raftup.dev/raftup/internal/volume/made"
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
		if wanted.Dir, err = v.chooseDir(); err != nil && !wanted.Registered() {
			return err
		}
		// An ID is random, so only a cluster of the same snapshot can have used it, in a host folder that both have.
		names, listErr := v.reservedNames(&wanted)
		if listErr != nil {
			return listErr
		}
		wanted.Cloned = len(names) > 0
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
	if err := cmp.Or(v.checkFolderDisk(record), v.clearLeftovers(record)); err != nil {
		return err
	}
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
	} else if err := v.accept(record, *record, nil); err != nil {
		slot.restored = false
		return err
	}
	if record.Plugin == volume.PluginExt4 {
		// Its data is worth more than the promise, so the volume is served regardless.
		if err := v.folders.Reserve(record.Storage); err != nil && !errors.Is(err, disk.ErrNoRoom) {
			slog.Warn("cannot reserve a volume's room", "volume", record.Title(), "error", err)
		}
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
	var attempt *made.Attempt
	if record.Registered() {
		next.Path = record.HostPath
	} else {
		maker, err := v.Plugins.Get(record.Plugin)
		if err != nil {
			return err
		}
		if record.State == store.Creating && !volume.BuiltIn(record.Plugin) {
			attempt = new(made.Begin())
		} else if err := v.checkBeforePlugin(record); err != nil {
			return err
		}
		if v.inSandbox && !volume.BuiltIn(record.Plugin) {
			loop.Offer()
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
	return v.accept(record, next, attempt)
}

// accept replaces a record once its data has passed every check. attempt is set if an external plugin has just made that.
func (v *Volumes) accept(record *store.Record, next store.Record, attempt *made.Attempt) error {
	data, at, err := v.openData(&next)
	if err != nil {
		return err
	}
	defer data.Close()
	isNew, hold := record.State == store.Creating, v.holds.Keep
	if isNew || record.Place != nil && record.Place.Path != at.Path {
		hold = v.holds.Take
	}
	if err := hold(v.holdOf(&next, at)); err != nil {
		return err
	}
	next.Place, next.DiskUnsure = &at, false
	switch {
	case !isNew:
	case record.Registered():
		next.Source = made.Found
	case attempt == nil:
		next.Source, next.MadeAt = made.Made, at.Path
	default:
		if next.Source, err = attempt.SourceOf(data, made.Site{Place: at, Reserved: v.reserved(&next, at)}); err != nil {
			return err
		} else if next.Source == made.Made {
			next.MadeAt = at.Path
		}
	}
	if !reflect.DeepEqual(record, &next) {
		if err := v.save(&next); err != nil {
			return err
		}
	}
	*record = next
	return nil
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
