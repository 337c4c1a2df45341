package keeper

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/spec"
)

// visitMachines tells each machine its site's peers and what it should run, and notes in its Host how it stands.
func (k *keeper) visitMachines(ctx context.Context) error {
	for {
		var again <-chan time.Time
		if machines := k.cluster().Enrolled(); len(machines) > 0 {
			api, err := k.hostsClient()
			if err != nil {
				return err
			}
			var visits sync.WaitGroup
			for _, machine := range machines {
				visits.Go(func() { noteStatus(ctx, api, machine, k.visitMachine(ctx, machine)) })
			}
			visits.Wait()
			again = time.After(visitInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.visit:
		case <-again:
		}
	}
}

func (k *keeper) visitMachine(ctx context.Context, machine spec.Machine) raftupv1.HostStatus {
	if _, err := callMachine(ctx, k, machine.Name, agentapi.SyncSite, tunnel.SitePeers(k.cluster(), machine)); err != nil {
		return raftupv1.HostStatus{Tunnel: raftupv1.TunnelDisconnected}
	}
	if slices.Contains(k.revoked().Unnamed(), machine.Name) {
		k.replaceUnnamed(ctx, machine.Name)
	}
	status := raftupv1.HostStatus{Tunnel: raftupv1.TunnelConnected}
	// While a change is being tried, what is stored would undo it.
	if !k.ordering.TryRLock() {
		return status
	}
	defer k.ordering.RUnlock()
	if config, err := k.configOf(k.cluster(), machine.Name); err == nil {
		if progress, err := k.order(ctx, agentapi.Order{Config: config}); err == nil {
			status.Release, status.Problem = progress.Release, printable.Brief(progress.Failure, 2000)
			k.deviceKinds.note(progress.DeviceKinds)
		}
	}
	return status
}

func noteStatus(ctx context.Context, api client.Client, machine spec.Machine, status raftupv1.HostStatus) {
	type operation struct {
		Op    string              `json:"op"`
		Path  string              `json:"path"`
		Value raftupv1.HostStatus `json:"value"`
	}
	patch, _ := json.Marshal([]operation{{"add", "/status", status}})
	ctx, cancel := context.WithTimeout(ctx, machinePatience)
	defer cancel()
	// The API server may be down or the Host deleted. The next visit tries again.
	_ = api.Status().Patch(ctx, machine.Host(), client.RawPatch(types.JSONPatchType, patch))
}

// replaceUnnamed fails for as long as the machine runs an agent without that call. The next visit tries again.
func (k *keeper) replaceUnnamed(ctx context.Context, name string) {
	if _, err := callMachine(ctx, k, name, agentapi.ReplaceUnnamed, rpc.Nothing{}); err == nil {
		// What cannot be stored now is left to the service of the revocations.
		_ = k.changeRevocations(func(list revocation.List) revocation.List { return list.WithNamed(name) })
	}
}
