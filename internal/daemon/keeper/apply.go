package keeper

import (
	"context"
	"errors"

	"raftup.dev/raftup/internal/network/forward"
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

// apply stores a description before any node changes, so the next keeper finishes what this one began.
func (k *keeper) apply(ctx context.Context, wanted *spec.Cluster) error {
	unlock, err := k.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	before, revoked := k.cluster(), k.revoked()
	if err = k.listenFor(wanted, before); err == nil {
		err = k.folder.Save(wanted)
	}
	if err != nil {
		_ = k.listenFor(before, before) // Its failure would only repeat the first.
		return err
	}
	k.current.Store(wanted)
	if err := k.enforceRevocations(ctx, revoked); err != nil {
		return err
	}
	wake(k.visit)
	wake(k.changed)
	if len(wanted.Machines) != len(before.Machines) {
		wake(k.machinesChanged)
	}
	return k.reconcileNodes(ctx)
}

// listenFor fails for a new port that is taken. Those that the cluster had before are left to openPorts.
func (k *keeper) listenFor(wanted, before *spec.Cluster) error {
	if _, err := k.ports.ApplyExcusing(forward.RulesOf(wanted), forward.RulesOf(before)); err != nil {
		return err
	}
	return errors.Join(k.openHostPorts(wanted), k.applyTunnel(wanted))
}
