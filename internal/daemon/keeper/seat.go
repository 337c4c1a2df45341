package keeper

import (
	"context"
	"errors"
	"slices"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// This file makes the keeper a steward.Seat.

// Lock excludes other changes to the nodes, and fails if the caller's should no longer be made.
func (k *keeper) Lock(ctx context.Context) (unlock func(), err error) {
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

// Prepare fails for a new port that is taken. Those that the cluster had before are left to openPorts.
func (k *keeper) Prepare(wanted, before *spec.Cluster) error {
	if _, err := k.ports.ApplyExcusing(k.rulesOf(wanted), k.rulesOf(before)); err != nil {
		return err
	}
	return errors.Join(k.openHostPorts(wanted), k.applyTunnel(wanted))
}

func (k *keeper) Keep(wanted *spec.Cluster) error {
	return errors.Join(k.saveView(k.Record().With(wanted)), k.folder.Save(wanted))
}

func (k *keeper) TakeUp(ctx context.Context, before, wanted *spec.Cluster) error {
	k.current.Store(wanted)
	if registry := k.registry.Load(); registry != nil && !spec.Alike(before.Registries, wanted.Registries) {
		registry.SetRegistries(wanted.Registries)
	}
	service.Wake(k.changed)
	service.Wake(k.balancingChanged)
	if len(wanted.Machines) != len(before.Machines) {
		service.Wake(k.machinesChanged)
	}
	return k.reconcileNodes(ctx)
}

func (k *keeper) Runs(name string) bool { return k.folder.Sandbox(name).Running() }

func (k *keeper) HostGone() { service.Wake(k.changed) }

func (k *keeper) CutAPI() error {
	rules := k.rulesOf(k.cluster())
	_, err := k.ports.ApplyExcusing(rules[1:], rules)
	return errors.Join(err, k.Prepare(k.cluster(), k.cluster()))
}

// convergeAdopted undoes what the last keeper had changed on running sandboxes and had not yet stored.
func (k *keeper) convergeAdopted(ctx context.Context) error {
	for _, name := range k.adopted {
		wanted, err := k.Record().ConfigOf(name, k.folder.Home.ReleasesDir())
		if stored, _ := nodeconfig.Load(k.folder.Node(name).Path(nodefs.ConfigFile)); err != nil || stored.Stamp() == wanted.Stamp() && slices.Equal(stored.ControlPlanes, wanted.ControlPlanes) {
			continue
		}
		unlock, err := k.Lock(ctx)
		if err != nil {
			return nil // The cluster is stopping.
		}
		k.steward.PutBack(ctx, name)
		unlock()
	}
	return nil
}
