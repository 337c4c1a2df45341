package keeper

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// openRecord puts the record together from the cluster's files, before any node needs it.
func (k *keeper) openRecord(ctx context.Context) error {
	view, viewErr := k.folder.LoadHosts()
	revoked, revokedErr := k.loadRevocations()
	if err := errors.Join(viewErr, revokedErr); err != nil {
		return err
	}
	last, _ := record.Load(k.keys()) // It holds nothing but counts that the other files lack.
	k.record.Store(new(record.Record{Serial: last.Serial, Cuts: last.Cuts, Ahead: view.Ahead, Revoked: revoked}.With(k.cluster())))
	if err := k.steward.UpdateRevocations(ctx); err != nil {
		if _, missing := os.Stat(record.File(k.keys())); missing != nil {
			return err
		}
		slog.Error("cannot store the cluster's record", "error", err) // A service tries again.
	}
	return nil
}

func (k *keeper) Record() record.Record { return *k.record.Load() }

func (k *keeper) isAhead() bool {
	stored := k.record.Load()
	return stored != nil && stored.Ahead
}

// Change writes only what differs from the disk, and so works on a full one, and mends a file that was lost.
func (k *keeper) Change(_ context.Context, change func(*record.Record) error) (err error) {
	k.storing.Lock()
	defer k.storing.Unlock()
	next := k.Record()
	if next.Users, err = k.keys().Users(); err != nil {
		return err
	}
	if key, err := tunnel.LoadKey(k.folder.TunnelKey()); err == nil {
		next.HubKey = key.Public()
	}
	if err := change(&next); err != nil {
		return err
	}
	next.Description.Registries = cache.CarryCAs(next.Description.Registries)
	last, _ := record.Load(k.keys()) // One that cannot be read differs.
	last.Serial = max(last.Serial, next.Serial)
	next, differs := next.After(last)
	if differs {
		defer service.Wake(k.unpublished)
	}
	k.record.Store(&next)
	return errors.Join(k.saveView(next), component.StoreRecord(k.keys(), next, k.readOnControlPlane))
}

func (k *keeper) saveView(wanted record.Record) error {
	if view, _ := k.folder.LoadHosts(); view.Ahead == wanted.Ahead && (len(view.Machines)+len(wanted.Machines) == 0 || spec.Alike(view.Machines, wanted.Machines)) {
		return nil
	}
	return k.folder.SaveHosts(home.Hosts{Ahead: wanted.Ahead, Machines: wanted.Machines})
}

// publishRecord gets the record to the control planes that are machines. The sandboxes among them see its file.
func (k *keeper) publishRecord(ctx context.Context) error {
	for {
		var again <-chan time.Time
		if stored := k.Record(); stored.Description.Replicated && len(stored.Machines) > 0 {
			// A restore can take it back.
			again = time.After(30 * time.Second)
			if _, err := reach.CallAny(ctx, k.reach, reach.AgentPatience, stored.Cluster().ControlPlanes(), record.Publish, stored); err != nil {
				again = time.After(2 * time.Second)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.unpublished:
		case <-again:
		}
	}
}
