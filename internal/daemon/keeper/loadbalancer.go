package keeper

import (
	"context"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/network/loadbalancer"
	"raftup.dev/raftup/internal/state/spec"
)

func (k *keeper) runLoadBalancers(ctx context.Context) error {
	if !k.cluster().Enabled(spec.LoadBalancer) {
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
	loadbalancer.Run(ctx, k.folder.Name, client, k.hub.Dial)
	return nil
}
