package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/placement"
)

// Resize grows a volume. It also succeeds when the growth has to wait for the
// next mount, which the volume's Resized condition then says.
func (c *Client) Resize(ctx context.Context, hv *v1.HostVolume, size *resource.Quantity) error {
	before := hv.Spec.Capacity
	wanted := v1.Capacity{Min: size, Max: before.Max}
	if err := c.checkSize(ctx, hv, wanted); err != nil {
		return err
	}
	if err := c.update(ctx, hv, func() { hv.Spec.Capacity = wanted }); err != nil {
		return err
	}
	err := c.awaitSize(ctx, hv)
	if err != nil && ctx.Err() == nil && volume.Condition(hv, volume.Resized).Reason == volume.ReasonResizeFailed {
		return errors.Join(err, c.update(ctx, hv, func() { hv.Spec.Capacity = before }))
	}
	return err
}

func (c *Client) checkSize(ctx context.Context, hv *v1.HostVolume, wanted v1.Capacity) error {
	bytes, present := volume.RequestedBytes(&v1.HostVolumeSpec{Capacity: wanted}), volume.Bytes(hv.Status.Capacity)
	limit := volume.Bytes(wanted.Max)
	if bytes < present && bytes != volume.RequestedBytes(&hv.Spec) || limit > 0 && limit < present && limit != volume.Bytes(hv.Spec.Capacity.Max) {
		return fmt.Errorf("volume %s has %s, and a volume never shrinks: copy its data to a smaller one", hv.Name, hv.Status.Capacity)
	}
	if hv.Status.NodeName == "" {
		return nil
	}
	if err := cmp.Or(c.checkRoom(ctx, hv, wanted.Max, bytes), c.checkClaimMayGrow(ctx, hv, bytes)); err != nil {
		return fmt.Errorf("volume %s cannot grow to %s: %w", hv.Name, volume.Quantity(bytes), err)
	}
	return nil
}

// checkClaimMayGrow lets the claim's class and its namespace's quota have their say.
func (c *Client) checkClaimMayGrow(ctx context.Context, hv *v1.HostVolume, bytes int64) error {
	claim, err := c.claim(ctx, hv)
	if claim == nil || bytes <= claim.Spec.Resources.Requests.Storage().Value() {
		return err
	}
	patch := client.MergeFrom(claim.DeepCopy())
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = *volume.Quantity(bytes)
	return c.api.Patch(ctx, claim, patch, client.DryRunAll)
}

func (c *Client) checkRoom(ctx context.Context, hv *v1.HostVolume, limit *resource.Quantity, bytes int64) error {
	var nodes corev1.NodeList
	var volumes v1.HostVolumeList
	// Someone who may not see the whole cluster is left to the node's own check.
	if err := errors.Join(c.api.List(ctx, &nodes), c.api.List(ctx, &volumes)); apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	limited := hv.DeepCopy()
	limited.Spec.Capacity = v1.Capacity{Min: volume.Quantity(volume.RequestedBytes(&hv.Spec)), Max: limit}
	return placement.NewCluster(nodes.Items, volumes.Items).CheckGrowth(limited, bytes)
}

func (c *Client) awaitSize(ctx context.Context, hv *v1.HostVolume) error {
	generation := hv.Generation
	return c.await(ctx, hv, func() (bool, error) {
		resized := volume.Condition(hv, volume.Resized)
		switch {
		case hv.Status.ObservedGeneration >= generation:
			claim, err := c.claim(ctx, hv)
			return claim == nil || claim.Status.Capacity.Storage().Value() >= volume.Bytes(hv.Status.Capacity), err
		case hv.Status.Phase == v1.PhaseUnavailable:
			return false, fmt.Errorf("volume %s changes once it is available: %s", hv.Name, volume.Condition(hv, volume.Ready).Message)
		case resized.ObservedGeneration < generation:
			return false, nil
		case resized.Reason == volume.ReasonResizeFailed:
			return false, fmt.Errorf("volume %s is as it was: %s", hv.Name, resized.Message)
		}
		return true, nil
	})
}
