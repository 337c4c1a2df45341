package manage

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// CompleteClaimants adds those of a shared volume, whose node knows only of its own pods.
func (c *Client) CompleteClaimants(ctx context.Context, hv *v1.HostVolume) (err error) {
	if string(hv.Spec.Plugin) == volume.PluginShared {
		hv.Status.Claimants, err = c.podsOf(ctx, hv)
	}
	return err
}

// podsOf returns the pods that name the volume's claim, in any phase.
func (c *Client) podsOf(ctx context.Context, hv *v1.HostVolume) (users []v1.Claimant, err error) {
	claim, err := c.claim(ctx, hv)
	if claim == nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := c.api.List(ctx, &pods, client.InNamespace(hv.Namespace)); err != nil {
		return nil, fmt.Errorf("find the volume's pods: %w", err)
	}
	for _, pod := range pods.Items {
		for _, used := range pod.Spec.Volumes {
			named := used.PersistentVolumeClaim != nil && used.PersistentVolumeClaim.ClaimName == claim.Name
			if named || used.Ephemeral != nil && ephemeral.VolumeClaimName(&pod, &used) == claim.Name {
				users = append(users, v1.Claimant{Pod: pod.Name, Namespace: pod.Namespace, ReadOnly: named && used.PersistentVolumeClaim.ReadOnly})
				break
			}
		}
	}
	return users, nil
}
