package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// placementRetry notices space that other volumes have given back.
const placementRetry = 15 * time.Second

func (c *controllers) reconcileVolume(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	hv, err := find[v1.HostVolume](ctx, c.cache, key.Namespace, key.Name)
	switch {
	case hv == nil:
		return 0, err
	case hv.DeletionTimestamp != nil:
		return 0, c.finalize(ctx, hv)
	}
	if unwanted, err := c.unwanted(ctx, hv); err != nil {
		return 0, err
	} else if unwanted {
		return 0, c.remove(ctx, hv)
	}
	if hv.Status.NodeName == "" {
		return c.place(ctx, hv)
	}
	return c.serve(ctx, hv)
}

// unwanted reports whether the claim that a volume is being made for has gone.
func (c *controllers) unwanted(ctx context.Context, hv *v1.HostVolume) (bool, error) {
	reference := hv.Spec.ClaimRef
	if reference == nil || reference.UID == "" || hv.Status.PersistentVolumeName != "" {
		return false, nil
	}
	for _, reader := range []client.Reader{c.cache, c.api} {
		claim, err := find[corev1.PersistentVolumeClaim](ctx, reader, hv.Namespace, reference.Name)
		if err != nil || claim != nil && claim.UID == reference.UID {
			return false, err
		}
	}
	// Once there is a PersistentVolume, its reclaim policy decides.
	pv, err := persistentVolume(ctx, c.api, hv)
	return pv == nil && err == nil, err
}

func (c *controllers) place(ctx context.Context, hv *v1.HostVolume) (time.Duration, error) {
	node, refusal, err := c.planner.place(ctx, c.cache, hv)
	if err != nil {
		return 0, err
	}
	if refusal != nil {
		return placementRetry, c.updateStatus(ctx, hv, func() {
			setPhase(hv, v1.PhasePending, volume.ReasonUnplaceable, refusal.Error())
		})
	}
	// The finalizer comes before the node hears of the volume.
	if !controllerutil.ContainsFinalizer(hv, volume.Finalizer) {
		if err := c.update(ctx, hv, func() { controllerutil.AddFinalizer(hv, volume.Finalizer) }); err != nil {
			return 0, err
		}
	}
	return 0, c.updateStatus(ctx, hv, func() {
		hv.Status.NodeName = node
		setProvisioning(hv)
	})
}

// serve keeps a placed volume, its PersistentVolume and its claim in step.
func (c *controllers) serve(ctx context.Context, hv *v1.HostVolume) (time.Duration, error) {
	node, err := find[corev1.Node](ctx, c.cache, "", hv.Status.NodeName)
	if err != nil {
		return 0, err
	}
	pv, err := persistentVolume(ctx, c.cache, hv)
	if err != nil {
		return 0, err
	}
	var offerErr error
	if pv == nil && hv.Status.PersistentVolumeName == "" && volume.Holds(hv, volume.Provisioned) {
		pv, offerErr = c.offer(ctx, hv)
	}
	before := volume.Condition(hv, volume.Ready)
	err = c.updateStatus(ctx, hv, func() {
		if pv != nil {
			hv.Status.PersistentVolumeName = pv.Name
		}
		summarize(hv, node, offerErr)
	})
	if err == nil && volume.Condition(hv, volume.Ready).Message != before.Message {
		err = c.tellClaim(ctx, hv)
	}
	if err = errors.Join(err, offerErr); err != nil || pv == nil {
		return 0, err
	}
	if err := c.syncPolicy(ctx, hv, pv); err != nil {
		return 0, err
	}
	if pv.Status.Phase == corev1.VolumeReleased || pv.DeletionTimestamp != nil && pv.Status.Phase != corev1.VolumeBound {
		return 0, c.reclaim(ctx, hv, pv)
	}
	return c.syncSize(ctx, hv, pv)
}

// summarize sets the phase of a placed volume.
func summarize(hv *v1.HostVolume, node *corev1.Node, offerErr error) {
	provisioned := volume.Condition(hv, volume.Provisioned)
	troubled := v1.PhaseUnavailable
	if hv.Status.Path == "" {
		troubled = v1.PhasePending
	}
	switch {
	case node == nil:
		hv.Status.Claimants = nil
		setPhase(hv, v1.PhaseUnavailable, volume.ReasonLost, fmt.Sprintf(
			"node %s has been removed: unless it comes back, release the volume with `raftup volume delete --force`", hv.Status.NodeName))
	case !volume.NodeReady(node):
		setPhase(hv, troubled, volume.ReasonNodeNotReady, fmt.Sprintf("node %s is not ready: the volume returns when it does", node.Name))
	case provisioned.Reason == "":
		setProvisioning(hv)
	case !volume.Holds(hv, volume.Provisioned):
		setPhase(hv, troubled, provisioned.Reason, provisioned.Message)
	case offerErr != nil:
		setPhase(hv, v1.PhasePending, volume.ReasonClaimFailed, offerErr.Error())
	default:
		setPhase(hv, v1.PhaseReady, volume.ReasonReady, provisioned.Message)
	}
}

func setProvisioning(hv *v1.HostVolume) {
	setPhase(hv, v1.PhasePending, volume.ReasonProvisioning, fmt.Sprintf("node %s is making the volume", hv.Status.NodeName))
}

func setPhase(hv *v1.HostVolume, phase v1.Phase, reason, message string) {
	hv.Status.Phase = phase
	volume.SetCondition(hv, volume.Ready, phase == v1.PhaseReady, reason, message)
}

// tellClaim repeats news of a volume where its users look.
func (c *controllers) tellClaim(ctx context.Context, hv *v1.HostVolume) error {
	claim, err := find[corev1.PersistentVolumeClaim](ctx, c.cache, hv.Namespace, volume.ClaimName(hv))
	ready := volume.Condition(hv, volume.Ready)
	switch {
	case claim == nil || !madeFor(hv, claim):
	case ready.Reason == volume.ReasonReady:
		c.events.Eventf(claim, nil, corev1.EventTypeNormal, "VolumeReady", "Provision",
			"HostVolume %s is on node %s, and %s", hv.Name, hv.Status.NodeName, ready.Message)
	case ready.Reason != volume.ReasonProvisioning:
		c.warn(claim, ready.Reason, ready.Message)
	}
	return err
}

func (c *controllers) updateStatus(ctx context.Context, hv *v1.HostVolume, change func()) error {
	before := hv.DeepCopy()
	if change(); equality.Semantic.DeepEqual(before.Status, hv.Status) {
		return nil
	}
	return client.IgnoreNotFound(c.api.Status().Patch(ctx, hv, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
