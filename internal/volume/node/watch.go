package node

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

const (
	firstRetry   = 500 * time.Millisecond
	slowestRetry = time.Minute
	// refreshInterval is how often every volume is checked and measured.
	refreshInterval = 30 * time.Second
	// The CRD is looked for often at first, when the operator is about to install it.
	firstLook, slowestLook = 250 * time.Millisecond, 10 * time.Second
	idIndex                = "id"
)

// run acts on the node's HostVolumes. The queue holds volume IDs, and each gets its own goroutine.
func (r *reconciler) run(ctx context.Context) {
	informer := r.newInformer()
	r.placed = informer.GetIndexer()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	select {
	case <-r.node.known:
	case <-ctx.Done():
		return
	}
	tasks.Go(func() { informer.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return
	}
	tasks.Go(func() { r.refresh(ctx) })
	for {
		id, closed := r.queue.Get()
		if closed {
			return
		}
		tasks.Go(func() {
			defer r.queue.Done(id)
			if err := r.reconcile(ctx, id); err == nil {
				r.queue.Forget(id)
			} else if ctx.Err() == nil {
				slog.Warn("a volume needs another try", "id", id, "error", err)
				r.queue.AddRateLimited(id)
			}
		})
	}
}

func (r *reconciler) refresh(ctx context.Context) {
	defer r.queue.ShutDown()
	for ticker := time.Tick(refreshInterval); ; {
		for _, id := range r.known() {
			if r.queue.NumRequeues(id) == 0 {
				r.queue.Add(id)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker:
		}
	}
}

// known includes the volumes without a record, since that of a lost one comes back with its disk.
func (r *reconciler) known() []string {
	ids := r.placed.ListIndexFuncValues(idIndex)
	records, _ := r.volumes.List() // A damaged record is reported on its HostVolume.
	for _, record := range records {
		ids = append(ids, record.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (r *reconciler) newInformer() cache.SharedIndexInformer {
	here := client.MatchingFields{"status.nodeName": r.node.name}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return whenInstalled(ctx, func() (runtime.Object, error) {
				list := &v1.HostVolumeList{}
				return list, r.api.List(ctx, list, here, &client.ListOptions{Raw: &options})
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return whenInstalled(ctx, func() (watch.Interface, error) {
				return r.api.Watch(ctx, &v1.HostVolumeList{}, here, &client.ListOptions{Raw: &options})
			})
		},
	}
	informer := cache.NewSharedIndexInformer(source, &v1.HostVolume{}, 0, cache.Indexers{
		idIndex: func(object any) ([]string, error) { return []string{string(object.(*v1.HostVolume).UID)}, nil },
	})
	enqueue := func(object any) {
		if hv, isVolume := object.(*v1.HostVolume); isVolume {
			r.queue.Add(string(hv.UID))
		}
	}
	// Adding a handler fails only on a stopped informer.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, DeleteFunc: enqueue,
		// Reacting to the node's own reports of failure would defeat the back-off. New
		// claimants are checked, since a report made before the cache had them may be missing.
		UpdateFunc: func(before, after any) {
			old, hv := before.(*v1.HostVolume), after.(*v1.HostVolume)
			if hv.DeletionTimestamp != nil {
				r.stopCreating(string(hv.UID))
			}
			if old.UID != hv.UID || old.Generation != hv.Generation || !slices.Equal(old.Status.Claimants, hv.Status.Claimants) ||
				volume.Condition(old, volume.Released).Reason != volume.Condition(hv, volume.Released).Reason {
				enqueue(hv)
			}
		},
	})
	return informer
}

// whenInstalled repeats a call, without a word, while the CRD or the right to read it is missing.
func whenInstalled[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for pause := firstLook; ; pause = min(pause+pause/20, slowestLook) {
		result, err := call()
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(pause):
		}
	}
}
