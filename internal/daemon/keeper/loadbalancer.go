package keeper

import (
	"context"
	"sync"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/network/loadbalancer"
	"raftup.dev/raftup/internal/state/spec"
)

func (k *keeper) runLoadBalancers(ctx context.Context) error {
	if !k.cluster().Enabled(spec.LoadBalancer) || k.folder.IsSpare() {
		return nil
	}
	api, err := k.reach.AwaitAPI(ctx, loadbalancer.User)
	if err != nil {
		return err
	}
	client, err := coreclient.NewForConfig(api)
	if err != nil {
		return err
	}
	// With a range on the LAN, the control planes take over.
	for k.awaitBalancing(ctx, false) {
		own, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { loadbalancer.Run(own, k.folder.Name, client, k.hub.Dial) })
		k.awaitBalancing(ctx, true)
		cancel()
		running.Wait()
	}
	return nil
}

func (k *keeper) awaitBalancing(ctx context.Context, onLAN bool) bool {
	for ctx.Err() == nil && k.cluster().BalancesOnLAN() != onLAN {
		select {
		case <-ctx.Done():
		case <-k.balancingChanged:
		}
	}
	return ctx.Err() == nil
}
