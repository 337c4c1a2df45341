package kube

import (
	"time"

	"k8s.io/client-go/tools/cache"

	"raftup.dev/raftup/internal/monitor/state"
)

// handler passes one informer's notices on.
type handler struct {
	observer state.Observer
	// selective is set when objects can leave the watch without being deleted.
	selective bool
	images    *nodeImages
	// asked holds, by UID, when a pod's deletion was first asked for.
	asked map[string]time.Time
}

func (h handler) OnAdd(object any, _ bool) { h.observer.Changed(h.steady(object.(*entry).object)) }

func (h handler) OnUpdate(before, after any) {
	old, current := before.(*entry).object, after.(*entry).object
	// After a gap in the watch, the name may belong to a new object.
	if old.Ref().Key != current.Ref().Key {
		h.remove(old, state.Deleted)
	}
	h.observer.Changed(h.steady(current))
}

func (h handler) OnDelete(object any) {
	if missed, wasMissed := object.(cache.DeletedFinalStateUnknown); wasMissed {
		object = missed.Obj
	}
	last, known := object.(*entry)
	switch {
	case !known:
	case h.selective && last.DeletionTimestamp == nil:
		h.remove(last.object, state.Unwatched)
	default:
		h.remove(last.object, state.Deleted)
	}
}

func (h handler) remove(object state.Object, how state.Removal) {
	h.observer.Removed(h.steady(object), how)
	delete(h.asked, object.Ref().Key)
	if node, isNode := object.(*state.Node); isNode {
		h.images.forget(node.Name)
	}
}

// steady keeps the first time of a pod's deletion, which the kubelet's own final request moves.
func (h handler) steady(object state.Object) state.Object {
	pod, isPod := object.(*state.Pod)
	if !isPod || pod.Terminating.IsZero() {
		return object
	}
	first, known := h.asked[pod.UID]
	if !known {
		h.asked[pod.UID] = pod.Terminating
		return pod
	}
	steadied := *pod
	steadied.Terminating = first
	return &steadied
}
