package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// capacityDelay gathers a burst of changes into one pass.
const capacityDelay = 250 * time.Millisecond

// trim keeps the cache small. Of a Node, only what placement reads is kept.
func trim(object any) (any, error) {
	if meta, isObject := object.(metav1.Object); isObject {
		meta.SetManagedFields(nil)
	}
	if node, isNode := object.(*corev1.Node); isNode {
		status := corev1.NodeStatus{Capacity: node.Status.Capacity, NodeInfo: node.Status.NodeInfo}
		if volume.NodeReady(node) {
			status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		node.Status = status
	}
	return object, nil
}

// nodeChanged lets no heartbeat through.
func nodeChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(update event.UpdateEvent) bool {
		old, node := *update.ObjectOld.(*corev1.Node), update.ObjectNew.(*corev1.Node)
		old.ResourceVersion = node.ResourceVersion
		return !equality.Semantic.DeepEqual(&old, node)
	}}
}

func request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

func volumeOfPersistentVolume(_ context.Context, object client.Object) []reconcile.Request {
	source := object.(*corev1.PersistentVolume).Spec.CSI
	if source == nil || source.Driver != volume.Driver || source.VolumeAttributes[volume.AttributeName] == "" {
		return nil
	}
	return []reconcile.Request{request(source.VolumeAttributes[volume.AttributeNamespace], source.VolumeAttributes[volume.AttributeName])}
}

func (c *controllers) volumesOfClaim(ctx context.Context, object client.Object) []reconcile.Request {
	claim := object.(*corev1.PersistentVolumeClaim)
	requests := []reconcile.Request{request(claim.Namespace, claim.Name), request(claim.Namespace, provisionedName(claim))}
	if pv, _ := find[corev1.PersistentVolume](ctx, c.cache, "", claim.Spec.VolumeName); pv != nil {
		requests = append(requests, volumeOfPersistentVolume(ctx, pv)...)
	}
	return requests
}

// volumesOfNode also returns the volumes that are still looking for one.
func (c *controllers) volumesOfNode(ctx context.Context, node client.Object) (requests []reconcile.Request) {
	var volumes v1.HostVolumeList
	_ = c.cache.List(ctx, &volumes, client.UnsafeDisableDeepCopy) // It fails only at shutdown.
	for i := range volumes.Items {
		if hv := &volumes.Items[i]; slices.Contains([]string{"", node.GetName()}, hv.Status.NodeName) {
			requests = append(requests, request(hv.Namespace, hv.Name))
		}
	}
	return requests
}

func claimOfVolume(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{request(object.GetNamespace(), volume.ClaimName(object.(*v1.HostVolume)))}
}

func (c *controllers) claimsOfClass(ctx context.Context, class client.Object) (requests []reconcile.Request) {
	var claims corev1.PersistentVolumeClaimList
	_ = c.cache.List(ctx, &claims, client.UnsafeDisableDeepCopy) // It fails only at shutdown.
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.Spec.VolumeName == "" && className(claim) == class.GetName() {
			requests = append(requests, request(claim.Namespace, claim.Name))
		}
	}
	return requests
}

// soon turns every event into the same delayed request.
func soon() handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	enqueue := func(q queue) { q.AddAfter(request("", "all"), capacityDelay) }
	return handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { enqueue(q) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { enqueue(q) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { enqueue(q) },
	}
}
