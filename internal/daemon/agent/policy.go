package agent

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/network/policy"
	"raftup.dev/raftup/internal/network/policy/gate"
	"raftup.dev/raftup/internal/state/nodefs"
)

func (a *agent) enforcePolicies(ctx context.Context) error {
	api, err := kubernetes.NewForConfig(a.node.REST(identity.ForAgent))
	if err != nil {
		return err
	}
	enforcer := policy.NewEnforcer(api, a.node.PodRange)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return enforcer.Run(ctx) })
	group.Go(func() error { return gate.Serve(ctx, nodefs.PolicySocket, enforcer.Admit) })
	return group.Wait()
}
