package node

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/local"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

// report writes what the record says, and whatever change adds, to a volume's status.
func (r *reconciler) report(ctx context.Context, cached *v1.HostVolume, change func(*v1.HostVolume)) error {
	record, err := r.volumes.Get(string(cached.UID))
	if err != nil {
		record = &store.Record{}
	}
	local.DropKubeletLocks(record)
	used := r.measure(ctx, cached, record)
	stale := false
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current := cached
		if stale {
			current = &v1.HostVolume{}
			if err := r.api.Get(ctx, client.ObjectKeyFromObject(cached), current); err != nil || current.UID != cached.UID {
				return err
			}
		}
		stale = true
		hv := current.DeepCopy()
		setRecord(hv, record, used)
		change(hv)
		if equality.Semantic.DeepEqual(hv.Status, current.Status) {
			return nil
		}
		return r.api.Status().Patch(ctx, hv, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
	}))
}

// emptyBytes is the most that an empty folder takes. An import can fill one without a pod.
const emptyBytes = 64 << 10

// measure returns the bytes in use, or -1 to leave the last figure. A volume
// that no pod has or just had cannot have changed, unless it is registered or shared.
func (r *reconciler) measure(ctx context.Context, hv *v1.HostVolume, record *store.Record) int64 {
	idle := volume.Bytes(hv.Status.Used) > emptyBytes && len(hv.Status.Claimants) == 0 && len(record.Mounts) == 0 && !record.Registered() && record.Plugin != volume.PluginShared
	if record.State != store.Ready || idle {
		return -1
	}
	// A first report does not wait for a walk through a large registered folder.
	if record.Registered() && hv.Status.Path == "" {
		r.queue.AddAfter(record.ID, firstRetry)
		return -1
	}
	usage, err := r.volumes.Measure(ctx, record)
	if err != nil {
		return -1
	}
	return usage.Bytes.Used
}

func setRecord(hv *v1.HostVolume, record *store.Record, used int64) {
	hv.Status.Claimants = nil
	for _, mount := range record.Mounts {
		hv.Status.Claimants = append(hv.Status.Claimants, mount.Claimant)
	}
	if record.State != store.Ready {
		return
	}
	hv.Status.Path, hv.Status.SizeEnforced = record.Path, new(record.Bytes > 0)
	if record.Capacity() > 0 {
		hv.Status.Capacity = volume.Quantity(record.Capacity())
	}
	if used >= 0 {
		hv.Status.Used = volume.Quantity(used)
	}
}

// setOwned shows the result of CheckOwned. If that could not tell, the last one stays.
func setOwned(hv *v1.HostVolume, ownership error) {
	if foreign, is := errors.AsType[*made.ForeignError](ownership); is {
		volume.SetCondition(hv, volume.Owned, false, volume.ReasonForeign, foreign.Error())
	} else if ownership == nil {
		volume.SetCondition(hv, volume.Owned, true, volume.ReasonCreated, "")
	}
}

// setOutcome turns the result of Ensure, for one generation of the spec, into conditions.
func setOutcome(hv *v1.HostVolume, generation int64, failure error) {
	var resize *local.ResizeError
	switch {
	case failure == nil:
		hv.Status.ObservedGeneration = generation
		meta.RemoveStatusCondition(&hv.Status.Conditions, volume.Resized)
	case errors.Is(failure, plugin.ErrGrowsAtNextMount):
		volume.SetCondition(hv, volume.Resized, false, volume.ReasonWaitsForMount, plugin.ErrGrowsAtNextMount.Error())
	case errors.As(failure, &resize):
		volume.SetCondition(hv, volume.Resized, false, volume.ReasonResizeFailed, failure.Error())
	case hv.Status.Path == "":
		volume.SetCondition(hv, volume.Provisioned, false, volume.ReasonCreateFailed, failure.Error())
		return
	default:
		volume.SetCondition(hv, volume.Provisioned, false, volume.ReasonDataUnavailable, failure.Error())
		return
	}
	message := "the size is enforced"
	if hv.Status.SizeEnforced == nil || !*hv.Status.SizeEnforced {
		message = "the size is not enforced: pods can write until the node's disk is full"
	}
	volume.SetCondition(hv, volume.Provisioned, true, volume.ReasonCreated, message)
}
