package node

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/local"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// reconciler makes the node's volumes match their HostVolumes.
type reconciler struct {
	api     client.WithWatch
	node    *advertiser
	volumes *local.Volumes
	queue   workqueue.TypedRateLimitingInterface[string]
	placed  cache.Indexer
	// creating holds, by ID, how to stop a first create that is under way.
	creating sync.Map
}

func (r *reconciler) reconcile(ctx context.Context, id string) error {
	objects, err := r.placed.ByIndex(idIndex, id)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return r.reclaim(ctx, id)
	}
	hv := objects[0].(*v1.HostVolume)
	switch {
	case hv.DeletionTimestamp == nil:
		return r.provision(ctx, hv)
	case volume.Condition(hv, volume.Released).Reason == volume.ReasonErase:
		return r.erase(ctx, hv)
	default:
		return r.report(ctx, hv, func(*v1.HostVolume) {})
	}
}

func (r *reconciler) provision(ctx context.Context, hv *v1.HostVolume) error {
	id := string(hv.UID)
	// A new node with an old name must not pass an empty volume off as the old one.
	if _, err := r.volumes.Get(id); errors.Is(err, local.ErrNotFound) && hv.Status.Path != "" {
		return r.report(ctx, hv, func(hv *v1.HostVolume) {
			volume.SetCondition(hv, volume.Provisioned, false, volume.ReasonLost,
				fmt.Sprintf("node %s was replaced, and does not find the data: mount its disk where it was, or release the volume with `raftup volume delete`", r.node.name))
		})
	}
	if hv.Spec.HostPath != "" && hv.Status.Path == "" {
		r.reclaimForgotten(ctx)
	}
	attempt, stop := context.WithCancel(ctx)
	defer stop()
	if hv.Status.Path == "" {
		r.creating.Store(id, stop)
		defer r.creating.Delete(id)
	}
	failure := r.volumes.Ensure(attempt, r.wanted(hv))
	if attempt.Err() != nil {
		return ctx.Err()
	}
	generation := hv.Generation
	ownership := r.volumes.CheckOwned(id)
	err := r.report(ctx, hv, func(hv *v1.HostVolume) {
		setOutcome(hv, generation, failure)
		setOwned(hv, ownership)
	})
	if failure == nil || errors.Is(failure, plugin.ErrGrowsAtNextMount) {
		return err
	}
	return errors.Join(failure, err, r.volumes.CleanUp(ctx, id))
}

// stopCreating spares a deletion the wait for a plugin that hangs.
func (r *reconciler) stopCreating(id string) {
	if stop, found := r.creating.Load(id); found {
		stop.(context.CancelFunc)()
	}
}

func (r *reconciler) wanted(hv *v1.HostVolume) store.Record {
	return store.Record{
		Volume: plugin.Volume{
			ID: string(hv.UID), Namespace: hv.Namespace, Name: hv.Name, Claim: volume.ClaimName(hv),
			Node: r.node.name, Pool: *r.node.pool.Load(), Block: hv.Spec.VolumeMode == v1.VolumeModeBlock,
		},
		Wanted: plugin.Settings{
			MinBytes: volume.Bytes(hv.Spec.Capacity.Min), MaxBytes: volume.Bytes(hv.Spec.Capacity.Max), Parameters: hv.Spec.Parameters,
		},
		Plugin: volume.PluginOf(&hv.Spec), HostPath: hv.Spec.HostPath, AccessMode: volume.AccessModeOf(&hv.Spec),
	}
}

func (r *reconciler) erase(ctx context.Context, hv *v1.HostVolume) error {
	failure := r.volumes.Delete(ctx, string(hv.UID))
	return errors.Join(failure, r.report(ctx, hv, func(hv *v1.HostVolume) {
		if failure != nil {
			volume.SetCondition(hv, volume.Provisioned, false, volume.ReasonDeleteFailed, failure.Error())
		} else {
			volume.SetCondition(hv, volume.Provisioned, false, volume.ReasonErased, "")
		}
	}))
}

// reclaimForgotten comes before a folder is registered, which a volume may hold that the node has only just lost sight of, as after a restore.
func (r *reconciler) reclaimForgotten(ctx context.Context) {
	for _, id := range r.known() {
		if objects, err := r.placed.ByIndex(idIndex, id); err == nil && len(objects) == 0 {
			_ = r.reclaim(ctx, id) // Its own turn tries again.
		}
	}
}

// reclaim handles a volume that has outlived its HostVolume. Its data stays
// until its PersistentVolume is released and has the policy Delete.
func (r *reconciler) reclaim(ctx context.Context, id string) error {
	record, err := r.volumes.Get(id)
	if errors.Is(err, local.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	local.DropKubeletLocks(record)
	if record.State == store.Creating {
		return r.volumes.Delete(ctx, id)
	}
	pv := &corev1.PersistentVolume{}
	err = r.api.Get(ctx, client.ObjectKey{Name: volume.PersistentVolumeName(id)}, pv)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	discarded := pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if !discarded && record.State != store.Deleting {
		if apierrors.IsNotFound(err) {
			// Nothing leads to the volume any more, so its data can be registered anew.
			return r.volumes.Release(id)
		}
		return nil
	}
	// The PersistentVolume goes between the data and the record, so a crash leaves neither behind.
	err = r.volumes.DeleteThen(ctx, id, func() error {
		if !discarded {
			return nil
		}
		return client.IgnoreNotFound(r.api.Delete(ctx, pv, client.Preconditions{UID: &pv.UID}))
	})
	// Its user has given up on a disk that may never return.
	if _, away := errors.AsType[*local.DiskAwayError](err); away && !discarded {
		return r.volumes.Abandon(id)
	}
	return err
}
