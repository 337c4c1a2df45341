package steward

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// reloadPatience covers an API server that is out of inotify watches, and so reads its file once a minute.
const reloadPatience = 75 * time.Second

// UpdateRevocations notes keys that have changed, and forgets revocations that have outlived their certificates.
func (s *Steward) UpdateRevocations(ctx context.Context) error {
	return s.change(ctx, func(*record.Record) error { return nil })
}

// EnforceRevocations returns once the API servers refuse the keys that have gone.
func (s *Steward) EnforceRevocations(ctx context.Context) error {
	if err := s.UpdateRevocations(ctx); err != nil {
		return fmt.Errorf("store the list of revoked nodes: %w", err)
	}
	return s.enforceRevocations(ctx, "")
}

// enforceRevocations returns once every API server goes by the record, and no longer by the earlier refusal.
func (s *Steward) enforceRevocations(ctx context.Context, earlier revocation.Refusal) error {
	if after := s.seat.Record().Refusal(); after == earlier || after == "" {
		return nil
	}
	var group errgroup.Group
	for _, node := range s.cluster().ControlPlanes() {
		group.Go(func() error { return s.awaitRefusal(ctx, node) })
	}
	return group.Wait()
}

// awaitRefusal passes over a server that is away. It serves again only with etcd, from which its control plane gets the record.
func (s *Steward) awaitRefusal(ctx context.Context, node spec.Node) error {
	// The keeper's own role is installed once, and so may be older than this question.
	api, err := s.reach.Through(node.Address).REST(identity.Keeper, user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	api.Timeout = reach.AgentPatience
	client, err := authorizationclient.NewForConfig(api)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, reloadPatience,
		fmt.Errorf("an API server has not taken up the list of revoked nodes: see `raftup node logs %s kube-apiserver`", node.Name))
	defer cancel()
	return service.Await(ctx, func(ctx context.Context) bool {
		refusal := s.seat.Record().Refusal()
		if refusal == "" || node.Stopped {
			return true
		}
		review, err := client.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: refusal.Witness(), NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/"},
		}}, metav1.CreateOptions{})
		_, isAway := errors.AsType[*url.Error](err)
		return isAway && ctx.Err() == nil || err == nil && review.Status.Denied
	})
}

// setUsers can also cut the API's connections, since a watch or a shell is authorized only when it begins.
func (s *Steward) setUsers(ctx context.Context, change keeperapi.UsersChange) error {
	unlock, err := s.seat.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.change(ctx, func(stored *record.Record) error {
		if !stored.Users.Alike(change.Before) && !stored.Users.Alike(change.After) {
			return errOvertaken
		}
		stored.Users = change.After
		return nil
	}); err != nil {
		return err
	}
	if err := s.enforceRevocations(ctx, ""); err != nil || !change.Cut {
		return err
	}
	return errors.Join(s.seat.CutAPI(), s.cutLAN(ctx))
}

// cutOffRevoked ends the watches that a machine may have begun outside its tunnel, if one has lost its key since before.
func (s *Steward) cutOffRevoked(ctx context.Context, before *spec.Cluster) (err error) {
	now := s.cluster()
	holders := identity.MachineHolders(now)
	if !slices.ContainsFunc(identity.MachineHolders(before), func(holder identity.Holder) bool { return !slices.Contains(holders, holder) }) {
		return nil
	}
	// Or it could begin them again.
	err = s.enforceRevocations(ctx, "")
	if now.API.Address.IsValid() && !now.API.Address.IsLoopback() {
		err = errors.Join(err, s.seat.CutAPI())
	}
	return errors.Join(err, s.cutLAN(ctx))
}

// cutLAN has the control planes that are machines end the API's connections.
func (s *Steward) cutLAN(ctx context.Context) error {
	return s.change(ctx, func(stored *record.Record) error {
		stored.Cuts++
		return nil
	})
}

// replaceUnnamed fails on a machine for as long as it runs an agent without that call.
func (s *Steward) replaceUnnamed(ctx context.Context) error {
	var calls errgroup.Group
	for _, name := range s.seat.Record().Revoked.Unnamed() {
		calls.Go(func() error {
			if _, err := callMachine(ctx, s, reach.AgentPatience, name, agentapi.ReplaceUnnamed, rpc.Nothing{}); err != nil {
				return nil
			}
			return s.change(ctx, func(stored *record.Record) error {
				stored.Revoked = stored.Revoked.WithNamed(name)
				return nil
			})
		})
	}
	return calls.Wait()
}
