package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// syncSize passes a claim's larger request to the volume, and the size that the node has reached back.
func (c *controllers) syncSize(ctx context.Context, hv *v1.HostVolume, pv *corev1.PersistentVolume) (time.Duration, error) {
	claim, err := boundClaim(ctx, c.cache, hv, pv)
	if err != nil {
		return 0, err
	}
	reached := max(reachedBytes(hv), pv.Spec.Capacity.Storage().Value())
	var again time.Duration
	if claim != nil {
		// The claim is told first, or the kubelet would set about growing the volume too.
		if again, err = c.syncClaimSize(ctx, hv, claim, reached); err != nil {
			return 0, err
		}
	}
	if reached > pv.Spec.Capacity.Storage().Value() {
		err = c.update(ctx, pv, func() { pv.Spec.Capacity = storage(reached) })
	}
	return again, err
}

func (c *controllers) syncClaimSize(ctx context.Context, hv *v1.HostVolume, claim *corev1.PersistentVolumeClaim, reached int64) (time.Duration, error) {
	if claim.Status.Phase != corev1.ClaimBound {
		return 0, nil
	}
	requested, wanted := claim.Spec.Resources.Requests.Storage().Value(), volume.Bytes(hv.Spec.Capacity.Min)
	switch {
	case requested > max(reached, wanted):
		cluster, err := c.planner.cluster(ctx, c.cache)
		if err != nil {
			return 0, err
		}
		if refusal := cluster.CheckGrowth(hv, requested); refusal != nil {
			return placementRetry, c.showSize(ctx, claim, reached, corev1.PersistentVolumeClaimControllerResizeError, refusal.Error())
		}
		return 0, c.update(ctx, hv, func() { hv.Spec.Capacity.Min = volume.Quantity(requested) })
	case requested < wanted && wanted <= reached:
		err := c.update(ctx, claim, func() { claim.Spec.Resources.Requests[corev1.ResourceStorage] = *volume.Quantity(wanted) })
		// A class or a quota may forbid it. The claim then has more than it asks for, which is allowed.
		if err != nil && !apierrors.IsForbidden(err) {
			return 0, fmt.Errorf("raise the request of claim %s: %w", claim.Name, err)
		}
	}
	switch resized := volume.Condition(hv, volume.Resized); resized.Reason {
	case volume.ReasonWaitsForMount:
		return 0, c.showSize(ctx, claim, reached, corev1.PersistentVolumeClaimFileSystemResizePending, resized.Message)
	case volume.ReasonResizeFailed:
		return 0, c.showSize(ctx, claim, reached, corev1.PersistentVolumeClaimNodeResizeError, resized.Message)
	}
	return 0, c.showSize(ctx, claim, reached, "", "")
}

// showSize puts a claim's size in its status, with the condition, if any, that keeps it from growing.
func (c *controllers) showSize(ctx context.Context, claim *corev1.PersistentVolumeClaim, bytes int64, obstacle corev1.PersistentVolumeClaimConditionType, message string) error {
	before := claim.DeepCopy()
	if bytes > claim.Status.Capacity.Storage().Value() {
		claim.Status.Capacity = storage(bytes)
		claim.Status.AllocatedResources = storage(min(bytes, claim.Spec.Resources.Requests.Storage().Value()))
	}
	obstacles := []corev1.PersistentVolumeClaimConditionType{
		corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError, corev1.PersistentVolumeClaimFileSystemResizePending,
	}
	shown := func(condition corev1.PersistentVolumeClaimCondition) bool {
		return condition.Type == obstacle && condition.Message == message
	}
	claim.Status.Conditions = slices.DeleteFunc(claim.Status.Conditions, func(condition corev1.PersistentVolumeClaimCondition) bool {
		return slices.Contains(obstacles, condition.Type) && !shown(condition)
	})
	if obstacle != "" && !slices.ContainsFunc(claim.Status.Conditions, shown) {
		claim.Status.Conditions = append(claim.Status.Conditions, corev1.PersistentVolumeClaimCondition{
			Type: obstacle, Status: corev1.ConditionTrue, Message: message, LastTransitionTime: metav1.Now(),
		})
		c.warn(claim, string(obstacle), message)
	}
	if equality.Semantic.DeepEqual(before.Status, claim.Status) {
		return nil
	}
	return client.IgnoreNotFound(c.api.Status().Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
