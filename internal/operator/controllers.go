package operator

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"raftup.dev/raftup/internal/volume/controller"
)

// addControllers lists what runs on the leader.
func addControllers(mgr manager.Manager, api client.WithWatch) error {
	return errors.Join(mgr.Add(migrator{api}), controller.Setup(mgr))
}

// runControllers starts a new manager whenever one ends. Exiting on a lost lease
// or a slow cache, as is usual, would take conversion down with it.
func runControllers(ctx context.Context, config *rest.Config, api client.WithWatch, options Options, established <-chan struct{}) error {
	select {
	case <-established:
	case <-ctx.Done():
		return nil
	}
	for {
		if err := runManager(ctx, config, api, options); err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "The controllers stopped, and will start again")
		}
		if !pause(ctx, time.Second) {
			return nil
		}
	}
}

func runManager(ctx context.Context, config *rest.Config, api client.WithWatch, options Options) error {
	const renewDeadline = 10 * time.Second
	lock, err := newLease(config, options, renewDeadline/2)
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:                              api.Scheme(),
		Cache:                               cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:                             metricsserver.Options{BindAddress: "0"}, // serveProbes has them.
		LeaderElection:                      true,
		LeaderElectionID:                    options.ServiceName,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
		RenewDeadline:                       new(renewDeadline),
		GracefulShutdownTimeout:             new(drainMax),
		// Each new manager uses the same controller names.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	if err := addControllers(mgr, api); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return mgr.Start(ctx)
}

// newLease bounds each request, so that one that hangs does not cost the lease.
func newLease(config *rest.Config, options Options, timeout time.Duration) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	config.Timeout = timeout
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	identity := options.PodName
	if identity == "" {
		identity = string(uuid.NewUUID())
	}
	return resourcelock.New(resourcelock.LeasesResourceLock, options.Namespace, options.ServiceName, nil, leases,
		resourcelock.ResourceLockConfig{Identity: identity})
}
