package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// policyAnnotation holds the reclaim policy that a volume and its PersistentVolume last agreed on.
const policyAnnotation = "raftup.dev/agreed-reclaim-policy"

// syncPolicy copies a changed reclaim policy from either object to the other.
func (c *controllers) syncPolicy(ctx context.Context, hv *v1.HostVolume, pv *corev1.PersistentVolume) error {
	agreed := func() string { return pv.Annotations[policyAnnotation] }
	if string(hv.Spec.ReclaimPolicy) == agreed() && string(pv.Spec.PersistentVolumeReclaimPolicy) == agreed() {
		return nil
	}
	// A lagging cache would make the wrong one look changed.
	for _, object := range []client.Object{hv, pv} {
		if err := c.api.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
	}
	policy := v1.ReclaimRetain
	switch {
	case agreed() != "" && string(hv.Spec.ReclaimPolicy) != agreed():
		policy = hv.Spec.ReclaimPolicy
	case pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		policy = v1.ReclaimDelete
	}
	if hv.Spec.ReclaimPolicy != policy {
		if err := c.update(ctx, hv, func() { hv.Spec.ReclaimPolicy = policy }); err != nil {
			return err
		}
	}
	return c.update(ctx, pv, func() {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimPolicy(policy)
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, policyAnnotation, string(policy))
	})
}

// reclaim applies the policy to a volume whose claim has gone.
func (c *controllers) reclaim(ctx context.Context, hv *v1.HostVolume, pv *corev1.PersistentVolume) error {
	switch {
	case hv.Spec.ReclaimPolicy == v1.ReclaimDelete:
		return c.remove(ctx, hv)
	case pv.DeletionTimestamp != nil:
		return c.dropFinalizer(ctx, pv)
	}
	return nil
}

// finalize deletes the claim, then lets the node erase the data, then deletes
// the PersistentVolume. Data is at stake, so it reads nothing from the cache.
func (c *controllers) finalize(ctx context.Context, cached *v1.HostVolume) error {
	hv, err := find[v1.HostVolume](ctx, c.api, cached.Namespace, cached.Name)
	if hv == nil || hv.DeletionTimestamp == nil || !controllerutil.ContainsFinalizer(hv, volume.Finalizer) {
		return err
	}
	if hv.Status.NodeName == "" {
		return c.dropFinalizer(ctx, hv)
	}
	node, err := find[corev1.Node](ctx, c.api, "", hv.Status.NodeName)
	if err != nil {
		return err
	}
	pv, err := persistentVolume(ctx, c.api, hv)
	if err != nil {
		return err
	}
	abandoned := hv.Annotations[volume.AbandonAnnotation] == "true"
	if !volume.Holds(hv, volume.Released) {
		if err := c.release(ctx, hv, pv, abandoned); err != nil || !volume.Holds(hv, volume.Released) {
			return err
		}
	}
	erase := volume.Condition(hv, volume.Released).Reason == volume.ReasonErase
	if erase && !abandoned && node != nil && volume.Condition(hv, volume.Provisioned).Reason != volume.ReasonErased {
		return c.updateStatus(ctx, hv, func() { setErasing(hv, node) })
	}
	if pv != nil {
		lost := node == nil || volume.Condition(hv, volume.Provisioned).Reason == volume.ReasonLost
		if err := c.dropFinalizer(ctx, pv); err != nil {
			return err
		}
		if erase || abandoned && lost {
			if err := c.remove(ctx, pv); err != nil {
				return err
			}
		}
	}
	return c.dropFinalizer(ctx, hv)
}

// release deletes a volume's claim. Once that is gone, it settles what becomes of the data.
func (c *controllers) release(ctx context.Context, hv *v1.HostVolume, pv *corev1.PersistentVolume, abandoned bool) error {
	claim, err := boundClaim(ctx, c.api, hv, pv)
	if err != nil {
		return err
	}
	// An administrator can hand a PersistentVolume to another namespace, which then keeps it.
	handedOn := claim != nil && claim.Namespace != hv.Namespace
	if claim != nil && !handedOn {
		if err := c.remove(ctx, claim); err != nil {
			return err
		}
		if !abandoned {
			return c.updateStatus(ctx, hv, func() {
				volume.SetCondition(hv, volume.Released, false, volume.ReasonInUse, fmt.Sprintf("claim %s goes when no pod uses it", claim.Name))
			})
		}
	}
	if pv != nil {
		if err := c.syncPolicy(ctx, hv, pv); err != nil {
			return err
		}
	}
	// Without a PersistentVolume no pod has ever had the volume, so there is nothing to retain.
	used := pv != nil || hv.Status.PersistentVolumeName != ""
	return c.updateStatus(ctx, hv, func() {
		if handedOn || used && hv.Spec.ReclaimPolicy != v1.ReclaimDelete {
			volume.SetCondition(hv, volume.Released, true, volume.ReasonKeep, "the data stays on the node")
		} else {
			volume.SetCondition(hv, volume.Released, true, volume.ReasonErase, "the node may erase the data")
			setErasing(hv, nil)
		}
	})
}

func setErasing(hv *v1.HostVolume, node *corev1.Node) {
	reason, message := volume.ReasonErase, fmt.Sprintf("node %s is deleting the volume", hv.Status.NodeName)
	if provisioned := volume.Condition(hv, volume.Provisioned); provisioned.Reason == volume.ReasonDeleteFailed {
		reason, message = provisioned.Reason, provisioned.Message
	} else if node != nil && !volume.NodeReady(node) {
		reason, message = volume.ReasonNodeNotReady, fmt.Sprintf("node %s is not ready: it deletes the volume when it returns", node.Name)
	}
	setPhase(hv, v1.PhaseUnavailable, reason, message)
}

// boundClaim returns the claim that has, or is about to get, a volume.
func boundClaim(ctx context.Context, reader client.Reader, hv *v1.HostVolume, pv *corev1.PersistentVolume) (*corev1.PersistentVolumeClaim, error) {
	namespace, name := hv.Namespace, volume.ClaimName(hv)
	if pv != nil && pv.Spec.ClaimRef != nil {
		namespace, name = pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name
	}
	claim, err := find[corev1.PersistentVolumeClaim](ctx, reader, namespace, name)
	if claim == nil {
		return nil, err
	}
	bound := claim.Spec.VolumeName == volume.PersistentVolumeName(string(hv.UID))
	binding := claim.Spec.VolumeName == "" &&
		(claim.Labels[idLabel] == string(hv.UID) || pv != nil && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == claim.UID)
	if !bound && !binding {
		return nil, nil
	}
	return claim, nil
}

// reconcileRetained frees a deleted PersistentVolume whose HostVolume was forced away.
func (c *controllers) reconcileRetained(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	pv, err := find[corev1.PersistentVolume](ctx, c.cache, "", key.Name)
	if pv == nil || pv.DeletionTimestamp == nil || !controllerutil.ContainsFinalizer(pv, volume.Finalizer) {
		return 0, err
	}
	for _, owner := range volumeOfPersistentVolume(ctx, pv) {
		hv, err := find[v1.HostVolume](ctx, c.api, owner.Namespace, owner.Name)
		if err != nil || hv != nil && volume.PersistentVolumeName(string(hv.UID)) == pv.Name {
			return placementRetry, err
		}
	}
	return 0, c.dropFinalizer(ctx, pv)
}

func (c *controllers) dropFinalizer(ctx context.Context, object client.Object) error {
	if !controllerutil.ContainsFinalizer(object, volume.Finalizer) {
		return nil
	}
	return c.update(ctx, object, func() { controllerutil.RemoveFinalizer(object, volume.Finalizer) })
}
