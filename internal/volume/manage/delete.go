package manage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/volume"
)

// unmountPatience lets the node report that the last pod has let go.
const unmountPatience = 15 * time.Second

// DeleteOptions widen what Delete does.
type DeleteOptions struct {
	// Force goes on without a node that is down or gone, or whose plugin cannot delete.
	Force bool
	// Erase overrides the reclaim policy Retain.
	Erase bool
}

// Outcome is what became of a deleted volume's data.
type Outcome int

// The outcomes.
const (
	Erased Outcome = iota
	// Untouched is for a registered path.
	Untouched
	// Foreign means that the data is not raftup's to erase. The condition Owned says why.
	Foreign
	// NeverMade means that no answer of the plugin was ever accepted.
	NeverMade
	Retained
	// Abandoned means that the node was not asked, or could not do it.
	Abandoned
)

// Delete deletes a volume with its claim, and waits until it is gone.
func (c *Client) Delete(ctx context.Context, hv *v1.HostVolume, options DeleteOptions) (Outcome, error) {
	trouble, err := c.nodeTrouble(ctx, hv)
	switch {
	case err != nil:
		return 0, err
	case trouble != "" && !options.Force:
		return 0, fmt.Errorf("volume %s is on node %s, which %s: --force releases the volume without erasing its data", hv.Name, hv.Status.NodeName, trouble)
	}
	// The pods of a node that is down never end, so they cannot be waited for.
	if trouble == "" && (!options.Force || volume.Condition(hv, volume.Ready).Reason != volume.ReasonLost) {
		if err := c.checkUnused(ctx, hv); err != nil {
			return 0, err
		}
	}
	if err := c.awaitUnmounted(ctx, hv); err != nil {
		return 0, err
	}
	if options.Erase {
		if err := c.update(ctx, hv, func() { hv.Spec.ReclaimPolicy = v1.ReclaimDelete }); err != nil {
			return 0, err
		}
	}
	if trouble != "" {
		if err := c.abandon(ctx, hv); err != nil {
			return 0, err
		}
	}
	lost := volume.Condition(hv, volume.Ready).Reason == volume.ReasonLost
	if err := c.remove(ctx, hv, options.Force); err != nil {
		return 0, err
	}
	switch {
	case hv.Spec.HostPath != "":
		return Untouched, nil
	case lost || hv.Annotations[volume.AbandonAnnotation] != "":
		return Abandoned, nil
	case hv.Spec.ReclaimPolicy == v1.ReclaimRetain && hv.Status.PersistentVolumeName != "":
		return Retained, nil
	case hv.Status.Path == "":
		return NeverMade, nil
	case volume.Condition(hv, volume.Owned).Status == metav1.ConditionFalse:
		return Foreign, nil
	}
	return Erased, nil
}

// nodeTrouble says why a volume's node cannot be asked. The volume's own status may lag behind.
func (c *Client) nodeTrouble(ctx context.Context, hv *v1.HostVolume) (string, error) {
	if hv.Status.NodeName == "" {
		return "", nil
	}
	node := &corev1.Node{}
	switch err := c.api.Get(ctx, client.ObjectKey{Name: hv.Status.NodeName}, node); {
	case apierrors.IsNotFound(err):
		return "has been removed", nil
	case apierrors.IsForbidden(err):
		if reason := volume.Condition(hv, volume.Ready).Reason; reason == volume.ReasonLost || reason == volume.ReasonNodeNotReady {
			return "is down or gone", nil
		}
	case err != nil:
		return "", err
	case !volume.NodeReady(node):
		return "is not ready", nil
	}
	return "", nil
}

// AwaitUnused fails if a pod names the volume's claim, and waits until its node has seen the last one go.
func (c *Client) AwaitUnused(ctx context.Context, hv *v1.HostVolume) error {
	if err := c.checkUnused(ctx, hv); err != nil {
		return err
	}
	return c.awaitUnmounted(ctx, hv)
}

func (c *Client) checkUnused(ctx context.Context, hv *v1.HostVolume) error {
	// A finished pod counts too, since Kubernetes may keep the claim for it.
	pods, err := c.podsOf(ctx, hv)
	var users []string
	for _, pod := range pods {
		users = append(users, pod.Pod)
	}
	if len(users) > 0 {
		return inUse(hv, users)
	}
	return err
}

func inUse(hv *v1.HostVolume, pods []string) error {
	return fmt.Errorf("volume %s is in use: first delete its pods (%s)", hv.Name, printable.Brief(strings.Join(pods, ", "), 500))
}

func (c *Client) awaitUnmounted(ctx context.Context, hv *v1.HostVolume) error {
	started := time.Now()
	return c.await(ctx, hv, func() (bool, error) {
		mounted := hv.Status.Phase == v1.PhaseReady && len(hv.Status.Claimants) > 0
		if mounted && time.Since(started) > unmountPatience {
			return false, inUse(hv, []string{hv.Status.Claimants[0].Pod})
		}
		return !mounted, nil
	})
}

func (c *Client) abandon(ctx context.Context, hv *v1.HostVolume) error {
	return client.IgnoreNotFound(c.update(ctx, hv, func() { metav1.SetMetaDataAnnotation(&hv.ObjectMeta, volume.AbandonAnnotation, "true") }))
}

func (c *Client) remove(ctx context.Context, hv *v1.HostVolume, force bool) error {
	if err := c.api.Delete(ctx, hv.DeepCopy(), client.Preconditions{UID: &hv.UID}); err != nil {
		return client.IgnoreNotFound(err)
	}
	err := c.await(ctx, hv, func() (bool, error) {
		ready := volume.Condition(hv, volume.Ready)
		stuck := ready.Reason == volume.ReasonDeleteFailed || ready.Reason == volume.ReasonNodeNotReady
		switch {
		case !stuck || hv.Annotations[volume.AbandonAnnotation] != "":
			return false, nil
		case force:
			return false, c.abandon(ctx, hv)
		}
		return false, fmt.Errorf("volume %s is not deleted yet, and --force gives up on its data: %s", hv.Name, ready.Message)
	})
	if errors.Is(err, errGone) {
		return nil
	}
	return err
}
