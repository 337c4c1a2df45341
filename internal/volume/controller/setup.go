// Package controller is the operator's half of host volumes. It places each
// HostVolume, keeps its PersistentVolume and claim, and tells the scheduler
// where there is room. The data is only ever touched by the volume's node.
package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/volume"
)

const (
	workers                  = 8
	firstRetry, slowestRetry = 20 * time.Millisecond, 30 * time.Second
	// conflictRetry gives the cache time to show the newer object.
	conflictRetry = 100 * time.Millisecond
)

// controllers holds what the reconcilers share.
type controllers struct {
	// api reads from the server, and cache from memory.
	api     client.Client
	cache   client.Reader
	events  events.EventRecorder
	planner planner
}

// Setup adds the volume controllers to a manager. They run on the leader, with a cache of their own.
func Setup(mgr manager.Manager) error {
	api, err := volume.NewClient(mgr.GetConfig())
	if err != nil {
		return err
	}
	objects, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: api.Scheme(), Mapper: api.RESTMapper(),
		DefaultTransform: trim,
		ByObject: map[client.Object]cache.ByObject{
			&storagev1.CSIStorageCapacity{}: {Label: labels.SelectorFromSet(capacityLabels())},
		},
	})
	if err != nil {
		return err
	}
	c := &controllers{api: api, cache: objects, events: mgr.GetEventRecorder(volume.Driver)}
	c.planner.chosen = map[types.UID]*v1.HostVolume{}
	watch := func(kind client.Object, to handler.EventHandler, filters ...predicate.Predicate) source.Source {
		return source.Kind(objects, kind, to, filters...)
	}
	itself, mapped := &handler.EnqueueRequestForObject{}, handler.EnqueueRequestsFromMapFunc
	return errors.Join(
		objects.IndexField(context.Background(), &v1.HostVolume{}, placedIndex, indexPlaced),
		mgr.Add(objects),
		add(mgr, "host-volumes", c.reconcileVolume,
			watch(&v1.HostVolume{}, itself),
			watch(&corev1.PersistentVolume{}, mapped(volumeOfPersistentVolume)),
			watch(&corev1.PersistentVolumeClaim{}, mapped(c.volumesOfClaim)),
			watch(&corev1.Node{}, mapped(c.volumesOfNode), nodeChanged())),
		add(mgr, "volume-claims", c.reconcileClaim,
			watch(&corev1.PersistentVolumeClaim{}, itself),
			watch(&v1.HostVolume{}, mapped(claimOfVolume)),
			watch(&storagev1.StorageClass{}, mapped(c.claimsOfClass))),
		add(mgr, "retained-volumes", c.reconcileRetained,
			watch(&corev1.PersistentVolume{}, itself)),
		add(mgr, "volume-capacity", c.reconcileCapacity,
			watch(&storagev1.StorageClass{}, soon()),
			watch(&storagev1.CSIStorageCapacity{}, soon()),
			watch(&v1.HostVolume{}, soon()),
			watch(&corev1.Node{}, soon(), nodeChanged())),
	)
}

// A step returns how long to wait before it is run again unasked, or 0.
type step func(context.Context, client.ObjectKey) (time.Duration, error)

func add(mgr manager.Manager, name string, run step, sources ...source.Source) error {
	added, err := controller.New(name, mgr, controller.Options{
		// The operator sets up again after losing its lease.
		SkipNameValidation:      new(true),
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			again, err := run(ctx, request.NamespacedName)
			switch {
			case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
				return reconcile.Result{RequeueAfter: conflictRetry}, nil
			case err != nil:
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: again}, nil
		}),
	})
	if err != nil {
		return err
	}
	for _, source := range sources {
		err = errors.Join(err, added.Watch(source))
	}
	return err
}

// update changes an object, provided that it is still as it was read. An object that has gone is no error.
func (c *controllers) update(ctx context.Context, object client.Object, change func()) error {
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	change()
	return client.IgnoreNotFound(c.api.Patch(ctx, object, patch))
}

// remove deletes an object, but not a later one with the same name.
func (c *controllers) remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.api.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

// find returns nil for an object that does not exist.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

func (c *controllers) warn(claim *corev1.PersistentVolumeClaim, reason, message string) {
	c.events.Eventf(claim, nil, corev1.EventTypeWarning, reason, "Provision", "%s", printable.Brief(message, 1000))
}
