package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// A paused cluster has a new keeper that has opened nothing yet. So it holds no port, and may wake in another folder.

const (
	// freshLease is twice the period in which a kubelet renews its Lease.
	freshLease = 20 * time.Second
	// The guard stays for guardAfter once the nodes' Leases are fresh, and is not kept waiting for those beyond guardLimit.
	guardAfter = 2 * time.Second
	guardLimit = time.Minute
	usualStart = 5 * time.Second
)

// awaitTurn returns the folder of this keeper's cluster, once that is not paused.
func awaitTurn(ctx context.Context, state home.Home) (folder home.Cluster, err error) {
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (found bool, _ error) {
		if folder, found = state.OfInit(1); !found {
			return false, errors.New("the cluster's folder has gone")
		}
		// A folder that has been renamed in between has no init.
		return !folder.Paused() && folder.Init().Running(), nil
	})
	return folder, err
}

// installer is the keeper's user for the policies that it keeps.
const installer = "raftup:installer"

func asInstaller(way reach.Cluster) (*rest.Config, error) {
	api, err := way.REST(installer, user.SystemPrivilegedGroup)
	if err == nil {
		api.Timeout = reach.APIPatience
	}
	return api, err
}

// beginPause puts the guard in force, and marks the cluster as paused.
func (k *keeper) beginPause(ctx context.Context, _ rpc.Nothing) (err error) {
	unlock, err := k.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer func() {
		if err != nil {
			service.Wake(k.unguard)
		}
	}()
	api, err := asInstaller(k.reach)
	if err != nil {
		return err
	}
	applier, err := apply.New(api)
	if err != nil {
		return err
	}
	if err := applier.Apply(ctx, addon.WakeGuard()...); err != nil {
		return fmt.Errorf("the API server does not take changes (see `raftup status`): %w", err)
	}
	var servers errgroup.Group
	for _, node := range k.cluster().StartedControlPlanes() {
		servers.Go(func() error { return k.awaitGuard(ctx, node) })
	}
	if err := servers.Wait(); err != nil {
		return err
	}
	return os.WriteFile(k.folder.PausedFile(), nil, 0o600)
}

// awaitGuard returns once an API server enforces it, which takes up to a second.
func (k *keeper) awaitGuard(ctx context.Context, node spec.Node) error {
	api, err := asInstaller(k.reach.Through(node.Address))
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(api)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, fmt.Errorf("the API server of %s does not enforce admission policies: see `raftup status`", node.Name))
	defer cancel()
	refused := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: addon.WakeGuardName}, Reason: "NodeNotReady"}
	return service.Await(ctx, func(ctx context.Context) bool {
		_, err := core.Events(metav1.NamespaceDefault).Create(ctx, refused, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+addon.WakeGuardName+"'")
	})
}

// endGuards removes one that an earlier keeper has left, and that of each pause that fails.
func (k *keeper) endGuards(ctx context.Context) error {
	// It stays out of a start's way, but not for long: the guard may keep the add-ons' installer from its Lease.
	select {
	case <-ctx.Done():
	case <-k.addons:
	case <-time.After(usualStart):
	}
	if _, err := k.reach.AwaitAPI(ctx, installer, user.SystemPrivilegedGroup); err != nil {
		return err
	}
	api, err := asInstaller(k.reach)
	if err != nil {
		return err
	}
	return service.AtEachWake(ctx, k.unguard, func() error { return k.endGuard(ctx, api) })
}

func (k *keeper) endGuard(ctx context.Context, api *rest.Config) error {
	admission, err := admissionclient.NewForConfig(api)
	if err != nil {
		return err
	}
	if _, err := admission.ValidatingAdmissionPolicies().Get(ctx, addon.WakeGuardName, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if err := k.awaitHeartbeats(ctx, api); err != nil {
		return err
	}
	unlock, err := k.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if k.folder.Paused() {
		return nil
	}
	return addon.RemoveWakeGuard(ctx, admission)
}

func (k *keeper) awaitHeartbeats(ctx context.Context, api *rest.Config) error {
	coordination, err := coordinationclient.NewForConfig(api)
	if err != nil {
		return err
	}
	// When time runs out, a node has really failed.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, guardLimit, true, func(ctx context.Context) (bool, error) {
		leases, err := coordination.Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
			return k.Runs(lease.Name) && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) > freshLease
		}), nil
	})
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(guardAfter):
		return nil
	}
}
