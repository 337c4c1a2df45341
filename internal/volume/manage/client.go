// Package manage holds the volume workflows of the command line. They use only the API.
package manage

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/volume"
)

const pollInterval = 100 * time.Millisecond

// Client manages the volumes of one cluster.
type Client struct {
	api client.Client
	// Timeout bounds each wait for the operator or a node. With 0, a wait goes on while there is progress.
	Timeout time.Duration
	// Progress is told what is being waited for.
	Progress func(string)
}

// NewClient returns a client that reports no progress.
func NewClient(config *rest.Config) (*Client, error) {
	api, err := volume.NewClient(config)
	return &Client{api: api, Progress: func(string) {}}, err
}

// List returns the volumes in a namespace and on a node. An empty string stands for all.
func (c *Client) List(ctx context.Context, namespace, node string) ([]v1.HostVolume, error) {
	options := []client.ListOption{client.InNamespace(namespace)}
	if node != "" {
		options = append(options, client.MatchingFields{"status.nodeName": node})
	}
	list := v1.HostVolumeList{Items: []v1.HostVolume{}}
	if err := c.api.List(ctx, &list, options...); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("list volumes: %w", err)
	}
	for i := range list.Items {
		tidy(&list.Items[i])
	}
	return list.Items, nil
}

// Get finds a volume by its own name or by that of its claim.
func (c *Client) Get(ctx context.Context, namespace, name string) (*v1.HostVolume, error) {
	hv := &v1.HostVolume{}
	if err := c.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, hv); !apierrors.IsNotFound(err) {
		return tidy(hv), err
	}
	volumes, err := c.List(ctx, namespace, "")
	if err != nil {
		return nil, err
	}
	var found []v1.HostVolume
	for _, hv := range volumes {
		if volume.ClaimName(&hv) == name {
			found = append(found, hv)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no volume %q in namespace %s: see `raftup volume list --all-namespaces`", name, namespace)
	case 1:
		return &found[0], nil
	}
	return nil, fmt.Errorf("%d volumes have had a claim called %s: use the name that `raftup volume list` shows", len(found), name)
}

// tidy makes a volume fit to print as an object.
func tidy(hv *v1.HostVolume) *v1.HostVolume {
	hv.SetGroupVersionKind(v1.GroupVersion.WithKind("HostVolume"))
	hv.ManagedFields = nil
	return hv
}

// claim returns the claim that is bound to a volume, or nil.
func (c *Client) claim(ctx context.Context, hv *v1.HostVolume) (*corev1.PersistentVolumeClaim, error) {
	claim := &corev1.PersistentVolumeClaim{}
	err := c.api.Get(ctx, client.ObjectKey{Namespace: hv.Namespace, Name: volume.ClaimName(hv)}, claim)
	if err != nil || claim.Spec.VolumeName != volume.PersistentVolumeName(string(hv.UID)) {
		return nil, client.IgnoreNotFound(err)
	}
	return claim, nil
}

// errGone ends a wait for a volume that no longer exists.
var errGone = errors.New("the volume has been deleted")

// await keeps hv fresh until done says so.
func (c *Client) await(ctx context.Context, hv *v1.HostVolume, done func() (bool, error)) error {
	state := "the operator has not acted on it: see `raftup kubectl --namespace raftup-system get pods`"
	err := c.poll(ctx, func(ctx context.Context) (bool, error) {
		var current v1.HostVolume
		switch err := c.api.Get(ctx, client.ObjectKeyFromObject(hv), &current); {
		case apierrors.IsNotFound(err), err == nil && current.UID != hv.UID:
			return false, errGone
		case err != nil:
			return false, err
		}
		*hv = *tidy(&current)
		ready := volume.Condition(hv, volume.Ready)
		patience.Reached(ctx, "%s", ready.Reason)
		if ready.Reason == volume.ReasonReady {
			state = "its node or its claim has not caught up: see `raftup kubectl describe pvc " + volume.ClaimName(hv) + "`"
		} else if ready.Message != "" {
			state = ready.Message
			c.Progress(state)
		}
		return done()
	})
	if errors.Is(err, patience.ErrExhausted) {
		return fmt.Errorf("%w, waiting for volume %s: %s", err, hv.Name, state)
	}
	return err
}

func (c *Client) poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	// The stall must outlast a plugin that hangs in both create and delete.
	ctx, cancel := patience.Limit(ctx, c.Timeout, patience.Stall)
	defer cancel()
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, done)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *Client) update(ctx context.Context, hv *v1.HostVolume, change func()) error {
	before := hv.DeepCopy()
	change()
	return c.api.Patch(ctx, hv, client.MergeFrom(before))
}
