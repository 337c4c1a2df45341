package steward

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/addon"
)

// removeWakeGuard is for a cluster without a keeper, to which a backup from just after a pause brings it back.
// It cannot be the leader's work, since the guard keeps a new leader from its Lease.
func (s *Steward) removeWakeGuard(ctx context.Context) error {
	if !s.cluster().Detached {
		return nil
	}
	api, err := s.reach.AwaitAPI(ctx, identity.Keeper, user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	admission, err := admissionclient.NewForConfig(api)
	if err != nil {
		return err
	}
	return addon.RemoveWakeGuard(ctx, admission)
}
