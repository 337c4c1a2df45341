package keeper

import (
	"context"
	"errors"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/spec"
)

// lock excludes other changes to the nodes, and fails if the caller's should no longer be made.
func (k *keeper) lock(ctx context.Context) (unlock func(), err error) {
	errStopping := errors.New("the cluster is stopping: `raftup stop` waits for that")
	// A shutdown holds the lock for as long as its pods take.
	if k.stopping.Load() {
		return nil, errStopping
	}
	k.applying.Lock()
	// A command that has gone may have been followed by another, with a newer description.
	if err = context.Cause(ctx); k.stopping.Load() {
		err = errStopping
	}
	if err != nil {
		k.applying.Unlock()
		return nil, err
	}
	return k.applying.Unlock, nil
}

// apply changes running nodes first, so that it stores only what works. It stores a description
// before any sandbox starts or stops, so the next keeper finishes what this one began.
func (k *keeper) apply(ctx context.Context, change keeperapi.Change) error {
	unlock, err := k.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	before := k.cluster()
	wanted := change.Over(before.Machines)
	changed, err := k.changedNodes(before, wanted)
	if err != nil {
		return err
	} else if len(changed) > 0 {
		k.ordering.Lock()
		defer k.ordering.Unlock()
	}
	if err := k.store(ctx, change, before, wanted, changed); err != nil {
		// Their failures would only repeat the first.
		_ = k.listenFor(before, before)
		k.putBack(context.WithoutCancel(ctx), before, changed)
		return err
	}
	if err := k.takeUp(ctx, before, wanted); err != nil {
		return err
	}
	return k.reconcileNodes(ctx)
}

func (k *keeper) store(ctx context.Context, change keeperapi.Change, before, wanted *spec.Cluster, changed []string) error {
	for _, step := range []func() error{
		func() error { return k.listenFor(wanted, before) },
		func() error { return k.changeNodes(ctx, wanted, changed) },
		func() error { return k.markNodes(ctx, before, wanted) },
		func() error {
			if k.viewAhead {
				return nil // The API may not know the Hosts' fields yet, and gets the whole view once it does.
			}
			return k.writeHosts(ctx, change.Put, change.Forget)
		},
		func() error { return k.saveView(before, wanted) },
		func() error { return k.folder.Save(wanted) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// takeUp has the keeper's services go by a description that is stored.
func (k *keeper) takeUp(ctx context.Context, before, wanted *spec.Cluster) error {
	refusal := k.refusal()
	k.current.Store(wanted)
	if registry := k.registry.Load(); registry != nil && !spec.Alike(before.Registries, wanted.Registries) {
		registry.SetRegistries(wanted.Registries)
	}
	wake(k.visit)
	wake(k.changed)
	if len(wanted.Machines) != len(before.Machines) {
		wake(k.machinesChanged)
	}
	return k.enforceRevocations(ctx, refusal)
}

// listenFor fails for a new port that is taken. Those that the cluster had before are left to openPorts.
func (k *keeper) listenFor(wanted, before *spec.Cluster) error {
	if _, err := k.ports.ApplyExcusing(forward.RulesOf(wanted), forward.RulesOf(before)); err != nil {
		return err
	}
	return errors.Join(k.openHostPorts(wanted), k.applyTunnel(wanted))
}
