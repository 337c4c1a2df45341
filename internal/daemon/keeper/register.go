package keeper

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/spec"
)

// registerHosts gives each sandbox the Host through which it renews its certificates.
func (k *keeper) registerHosts(ctx context.Context) error {
	api, err := k.reach.AwaitAPI(ctx, identity.Keeper)
	if err != nil {
		return err
	}
	applier, err := apply.New(api)
	if err != nil {
		return err
	}
	return service.AtEachWake(ctx, k.changed, func() error { return k.applyHosts(ctx, applier) })
}

func (k *keeper) applyHosts(ctx context.Context, applier *apply.Applier) error {
	for _, node := range k.cluster().Started() {
		host, err := k.host(node)
		if err != nil {
			return err
		}
		if err := applier.Apply(ctx, host); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeper) host(node spec.Node) (*raftupv1.Host, error) {
	credentials, err := k.credentials(node.Name)
	if err != nil {
		return nil, err
	}
	key, err := credentials.NodeKey()
	if err != nil {
		return nil, err
	}
	public, err := pki.EncodePublicKey(&key.PublicKey)
	return &raftupv1.Host{
		TypeMeta:   metav1.TypeMeta{APIVersion: raftupv1.GroupVersion.String(), Kind: "Host"},
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec:       raftupv1.HostSpec{PublicKey: public, Address: node.Address.String(), PodRange: node.PodRange.String()},
	}, err
}
