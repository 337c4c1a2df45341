package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/placement"
)

// operatorWait lets a cluster that has only just been created make the operator's pod.
const operatorWait = 30 * time.Second

// placementPatience lets a node advertise a plugin that was installed a moment ago.
const placementPatience = 3 * time.Second

// Create makes a volume and waits until its claim is bound. It fills in hv.
func (c *Client) Create(ctx context.Context, hv *v1.HostVolume) error {
	if err := c.awaitKind(ctx, hv.Namespace); err != nil {
		return err
	}
	if err := c.checkNameIsFree(ctx, hv); err != nil {
		return err
	}
	if err := c.api.Create(ctx, hv); err != nil {
		return err
	}
	return c.awaitBound(ctx, hv, true)
}

// Apply is Create, but changes a volume that is already there.
func (c *Client) Apply(ctx context.Context, hv *v1.HostVolume) error {
	wanted, current := hv.Spec, &v1.HostVolume{}
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(hv), current); apierrors.IsNotFound(err) {
		return c.Create(ctx, hv)
	} else if err != nil {
		return err
	}
	*hv = *current
	if err := cmp.Or(checkChange(hv, &wanted), c.checkStays(ctx, hv, &wanted)); err != nil {
		return fmt.Errorf("volume %s exists, and %w", hv.Name, err)
	}
	if err := c.checkSize(ctx, hv, wanted.Capacity); err != nil {
		return err
	}
	err := c.update(ctx, hv, func() {
		hv.Spec.Capacity, hv.Spec.Parameters, hv.Spec.AccessModes = wanted.Capacity, wanted.Parameters, wanted.AccessModes
		hv.Spec.NodeSelector, hv.Spec.Constraints = wanted.NodeSelector, wanted.Constraints
		if wanted.ReclaimPolicy != "" {
			hv.Spec.ReclaimPolicy = wanted.ReclaimPolicy
		}
	})
	if err != nil {
		return err
	}
	if hv.Status.PersistentVolumeName == "" {
		return c.awaitBound(ctx, hv, false)
	}
	return c.awaitSize(ctx, hv)
}

func checkChange(hv *v1.HostVolume, wanted *v1.HostVolumeSpec) error {
	switch {
	case volume.PluginOf(wanted) != volume.PluginOf(&hv.Spec) || wanted.HostPath != hv.Spec.HostPath:
		return errors.New("its plugin or path cannot change")
	case wanted.Pool != hv.Spec.Pool || wanted.NodeName != "" && wanted.NodeName != hv.Status.NodeName && wanted.NodeName != hv.Spec.NodeName:
		return errors.New("it cannot move to another node or pool")
	case (wanted.VolumeMode == v1.VolumeModeBlock) != (hv.Spec.VolumeMode == v1.VolumeModeBlock):
		return errors.New("its attachment mode cannot change")
	case volume.ClaimAccessMode(wanted) != volume.ClaimAccessMode(&hv.Spec):
		return fmt.Errorf("its claim cannot change from %s to %s", volume.ClaimAccessMode(&hv.Spec), volume.ClaimAccessMode(wanted))
	case volume.AccessModeOf(wanted) != volume.AccessModeOf(&hv.Spec) && len(hv.Status.Claimants) > 0:
		return fmt.Errorf("its access mode cannot change while pod %s has it", hv.Status.Claimants[0].Pod)
	}
	return nil
}

// checkStays refuses new rules that the volume's node fails. In Nomad, such a file would make a second volume of the name.
func (c *Client) checkStays(ctx context.Context, hv *v1.HostVolume, wanted *v1.HostVolumeSpec) error {
	if hv.Status.NodeName == "" || slices.Equal(wanted.Constraints, hv.Spec.Constraints) && equality.Semantic.DeepEqual(wanted.NodeSelector, hv.Spec.NodeSelector) {
		return nil
	}
	node := &corev1.Node{}
	if err := c.api.Get(ctx, client.ObjectKey{Name: hv.Status.NodeName}, node); err != nil {
		return fmt.Errorf("its node cannot be checked against the new constraints: %w", err)
	}
	if err := placement.Allows(wanted, node); err != nil {
		return fmt.Errorf("its node %s %w. A volume never moves, and a name is one volume's alone: give the new one another name", node.Name, err)
	}
	return nil
}

// awaitKind waits for the operator to install HostVolume, which `raftup create` does not.
func (c *Client) awaitKind(ctx context.Context, namespace string) error {
	began := time.Now()
	err := c.poll(ctx, func(ctx context.Context) (bool, error) {
		if err := c.api.List(ctx, &v1.HostVolumeList{}, client.InNamespace(namespace), client.Limit(1)); !apierrors.IsNotFound(err) {
			return true, err
		}
		c.Progress("waiting for the operator")
		if time.Since(began) > operatorWait && !c.operatorHasPod(ctx) {
			return false, errors.New("this cluster has no HostVolume kind: volumes need the operator, which is disabled")
		}
		return false, nil
	})
	if errors.Is(err, patience.ErrExhausted) {
		return fmt.Errorf("%w, waiting for the operator to start: see `raftup kubectl --namespace raftup-system get pods`", err)
	}
	return err
}

func (c *Client) operatorHasPod(ctx context.Context) bool {
	var pods corev1.PodList
	return c.api.List(ctx, &pods, client.MatchingLabels{"app.kubernetes.io/name": "raftup-operator"}) == nil && len(pods.Items) > 0
}

func (c *Client) checkNameIsFree(ctx context.Context, hv *v1.HostVolume) error {
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(hv), &v1.HostVolume{}); err == nil {
		return fmt.Errorf("volume %s already exists in namespace %s: choose another name, or use `raftup volume resize`", hv.Name, hv.Namespace)
	}
	if hv.Spec.ClaimRef != nil && hv.Spec.ClaimRef.UID != "" {
		return errors.New("the volume's claimRef has a uid, which ties it to a claim that already exists: remove it")
	}
	err := c.api.Get(ctx, client.ObjectKey{Namespace: hv.Namespace, Name: volume.ClaimName(hv)}, &corev1.PersistentVolumeClaim{})
	if err == nil {
		return fmt.Errorf("a claim called %s already exists in namespace %s: choose another name", volume.ClaimName(hv), hv.Namespace)
	}
	return client.IgnoreNotFound(err)
}

// awaitBound takes back a new volume that has no prospect. One whose plugin fails stays, to show why.
func (c *Client) awaitBound(ctx context.Context, hv *v1.HostVolume, isNew bool) error {
	started := time.Now()
	var hopeless error
	err := c.await(ctx, hv, func() (bool, error) {
		switch ready := volume.Condition(hv, volume.Ready); ready.Reason {
		case volume.ReasonReady:
			claim, err := c.claim(ctx, hv)
			return claim != nil && claim.Status.Phase == corev1.ClaimBound, err
		case volume.ReasonUnplaceable:
			patience := placementPatience
			if strings.Contains(ready.Message, placement.NotReported) {
				patience = operatorWait
			}
			if time.Since(started) > patience {
				hopeless = errors.New(ready.Message)
			}
		case volume.ReasonCreateFailed, volume.ReasonClaimFailed:
			if volume.Condition(hv, volume.Provisioned).ObservedGeneration < hv.Generation {
				break
			}
			if hv.Spec.HostPath == "" {
				return false, fmt.Errorf("volume %s is pending, and is tried again until you run `raftup volume delete %s`: %s", hv.Name, hv.Name, ready.Message)
			}
			hopeless = errors.New(ready.Message)
		}
		return false, hopeless
	})
	if hopeless != nil && isNew {
		return errors.Join(hopeless, c.remove(ctx, hv, false))
	}
	return err
}
