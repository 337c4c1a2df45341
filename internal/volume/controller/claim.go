package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	binding "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

const provisioningFailed = "ProvisioningFailed"

// provisionedName names the HostVolume that is made for a claim.
func provisionedName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// reconcileClaim makes a HostVolume for a claim of one of our classes.
func (c *controllers) reconcileClaim(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	claim, err := find[corev1.PersistentVolumeClaim](ctx, c.cache, key.Namespace, key.Name)
	if claim == nil || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || claim.Labels[idLabel] != "" {
		return 0, err
	}
	class, err := find[storagev1.StorageClass](ctx, c.cache, "", className(claim))
	if class == nil || class.Provisioner != volume.Driver {
		return 0, err
	}
	hv, err := find[v1.HostVolume](ctx, c.cache, claim.Namespace, provisionedName(claim))
	switch {
	case err != nil:
		return 0, err
	case hv != nil:
		return 0, c.rescheduleIfStuck(ctx, claim, hv)
	}
	spec, refusal := claimSpec(claim, class)
	if refusal != nil {
		c.warn(claim, provisioningFailed, refusal.Error())
		return 0, nil
	}
	if spec.NodeName = claim.Annotations[binding.AnnSelectedNode]; spec.NodeName == "" {
		if provision, again, err := c.withoutNode(ctx, claim, class, spec); !provision {
			return again, err
		}
	}
	err = c.api.Create(ctx, &v1.HostVolume{
		ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: provisionedName(claim), Finalizers: []string{volume.Finalizer}},
		Spec:       *spec,
	})
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		c.warn(claim, provisioningFailed, err.Error())
	}
	return 0, client.IgnoreAlreadyExists(err)
}

// withoutNode handles a claim that the scheduler has picked no node for. If
// none would do, it says why: the scheduler only ever speaks of free storage.
func (c *controllers) withoutNode(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, spec *v1.HostVolumeSpec) (provision bool, again time.Duration, err error) {
	cluster, err := c.planner.cluster(ctx, c.cache)
	if err != nil {
		return false, 0, err
	}
	var refusal error
	for _, spec.NodeSelector = range topologies(class) {
		if waitsForPod(class) && spec.NodeSelector == nil {
			// The pod may tolerate taints, so every node counts.
			spec.NodeSelector = &metav1.LabelSelector{}
		}
		if _, refusal = cluster.Choose(spec); refusal == nil {
			// Kubernetes sets the annotation once it has found no PersistentVolume to use.
			return !waitsForPod(class) && claim.Annotations[binding.AnnStorageProvisioner] == volume.Driver, 0, nil
		}
	}
	c.warn(claim, provisioningFailed, refusal.Error())
	return false, placementRetry, nil
}

// rescheduleIfStuck gives up a volume that no pod has had and that its node cannot
// provide. Removing the annotation makes the scheduler choose again.
func (c *controllers) rescheduleIfStuck(ctx context.Context, claim *corev1.PersistentVolumeClaim, hv *v1.HostVolume) error {
	ready := volume.Condition(hv, volume.Ready)
	stuck := ready.Reason == volume.ReasonUnplaceable || ready.Reason == volume.ReasonLost
	if !stuck || hv.Status.PersistentVolumeName != "" || hv.DeletionTimestamp != nil {
		return nil
	}
	c.warn(claim, provisioningFailed, ready.Message)
	if selected := claim.Annotations[binding.AnnSelectedNode]; selected != "" && selected == hv.Spec.NodeName {
		if err := c.update(ctx, claim, func() { delete(claim.Annotations, binding.AnnSelectedNode) }); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(c.api.Delete(ctx, hv, client.Preconditions{UID: &hv.UID, ResourceVersion: &hv.ResourceVersion}))
}
