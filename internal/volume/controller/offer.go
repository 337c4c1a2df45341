package controller

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	binding "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

const (
	// idLabel holds a volume's ID, on its PersistentVolume and on a claim that was made for it.
	idLabel = "raftup.dev/volume-id"
	// nominalBytes stands in for the size of a volume that has none, since a claim must state one.
	nominalBytes = 1 << 20
)

func persistentVolume(ctx context.Context, reader client.Reader, hv *v1.HostVolume) (*corev1.PersistentVolume, error) {
	return find[corev1.PersistentVolume](ctx, reader, "", volume.PersistentVolumeName(string(hv.UID)))
}

// madeFor reports whether a volume was made for a claim, or the claim for the volume.
func madeFor(hv *v1.HostVolume, claim *corev1.PersistentVolumeClaim) bool {
	return claim.Labels[idLabel] == string(hv.UID) || hv.Spec.ClaimRef != nil && hv.Spec.ClaimRef.UID == claim.UID
}

// offer gives a new volume its claim and PersistentVolume. The claim comes first:
// Kubernetes binds at once when the second of the two names the first by UID.
func (c *controllers) offer(ctx context.Context, hv *v1.HostVolume) (*corev1.PersistentVolume, error) {
	claim, err := c.ensureClaim(ctx, hv)
	if err != nil {
		return nil, err
	}
	class, err := find[storagev1.StorageClass](ctx, c.cache, "", className(claim))
	if err != nil {
		return nil, err
	}
	pv := newPersistentVolume(hv, claim)
	if class != nil && class.Provisioner == volume.Driver && hv.Spec.ClaimRef != nil {
		pv.Spec.MountOptions = class.MountOptions
	}
	if err = c.api.Create(ctx, pv); apierrors.IsAlreadyExists(err) {
		return persistentVolume(ctx, c.api, hv)
	} else if err != nil {
		return nil, fmt.Errorf("create the PersistentVolume: %w", err)
	}
	return pv, nil
}

func (c *controllers) ensureClaim(ctx context.Context, hv *v1.HostVolume) (*corev1.PersistentVolumeClaim, error) {
	claim, err := find[corev1.PersistentVolumeClaim](ctx, c.cache, hv.Namespace, volume.ClaimName(hv))
	if claim == nil && err == nil {
		if hv.Spec.ClaimRef == nil || hv.Spec.ClaimRef.UID == "" {
			claim = newClaim(hv)
			err = c.api.Create(ctx, claim)
		}
		if claim == nil || apierrors.IsAlreadyExists(err) {
			claim, err = find[corev1.PersistentVolumeClaim](ctx, c.api, hv.Namespace, volume.ClaimName(hv))
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("create the claim: %w", err)
	case claim == nil:
		return nil, fmt.Errorf("the claim %s has gone", volume.ClaimName(hv))
	case !madeFor(hv, claim):
		return nil, fmt.Errorf("another claim is already called %s: delete it, or give the volume another name", claim.Name)
	}
	return claim, nil
}

func newClaim(hv *v1.HostVolume) *corev1.PersistentVolumeClaim {
	// Kubernetes lets a claim grow only if it has a class that allows it.
	class := volume.ClassStandard
	if volume.PluginOf(&hv.Spec) == volume.PluginExt4 {
		class = volume.ClassSized
	} else if volume.IsShared(&hv.Spec) {
		class = volume.ClassShared
	}
	id := map[string]string{idLabel: string(hv.UID)}
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: hv.Namespace, Name: volume.ClaimName(hv), Labels: id},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      []corev1.PersistentVolumeAccessMode{volume.ClaimAccessMode(&hv.Spec)},
			VolumeMode:       new(corev1.PersistentVolumeMode(hv.Spec.VolumeMode)),
			StorageClassName: new(cmp.Or(hv.Spec.StorageClassName, class)),
			Selector:         &metav1.LabelSelector{MatchLabels: id},
			Resources:        corev1.VolumeResourceRequirements{Requests: storage(cmp.Or(reachedBytes(hv), nominalBytes))},
		},
	}
}

func newPersistentVolume(hv *v1.HostVolume, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	modes := claim.Spec.AccessModes
	nodes := corev1.NodeSelectorRequirement{Key: volume.NodeLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{hv.Status.NodeName}}
	if volume.IsShared(&hv.Spec) {
		// The kubelet tells the driver only of the first mode.
		modes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany, corev1.ReadOnlyMany, corev1.ReadWriteOnce}
		nodes = corev1.NodeSelectorRequirement{Key: volume.PluginLabelPrefix + volume.PluginShared, Operator: corev1.NodeSelectorOpExists}
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:   volume.PersistentVolumeName(string(hv.UID)),
			Labels: map[string]string{idLabel: string(hv.UID)},
			// The first annotation makes Kubernetes leave reclaiming to us.
			Annotations: map[string]string{binding.AnnDynamicallyProvisioned: volume.Driver, policyAnnotation: string(hv.Spec.ReclaimPolicy)},
			Finalizers:  []string{volume.Finalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      storage(cmp.Or(reachedBytes(hv), nominalBytes)),
			AccessModes:                   modes,
			VolumeMode:                    new(corev1.PersistentVolumeMode(hv.Spec.VolumeMode)),
			StorageClassName:              className(claim),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimPolicy(hv.Spec.ReclaimPolicy),
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: volume.Driver, VolumeHandle: string(hv.UID),
				VolumeAttributes: map[string]string{
					volume.AttributeNamespace: hv.Namespace, volume.AttributeName: hv.Name, volume.AttributeNode: hv.Status.NodeName,
				},
			}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{nodes},
			}}}},
		},
	}
}

// reachedBytes is a volume's size as Kubernetes sees it. A plugin's rounding down does not count.
func reachedBytes(hv *v1.HostVolume) int64 {
	if hv.Status.ObservedGeneration != hv.Generation {
		return volume.Bytes(hv.Status.Capacity)
	}
	return max(volume.Bytes(hv.Status.Capacity), volume.Bytes(hv.Spec.Capacity.Min))
}

func storage(bytes int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: *volume.Quantity(bytes)}
}

func className(claim *corev1.PersistentVolumeClaim) string {
	return binding.GetPersistentVolumeClaimClass(claim)
}
