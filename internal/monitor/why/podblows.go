package why

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// This file lists what can end a pod from outside.

func (c *podCase) nodeOutages() []finding {
	life := c.life()
	return slices.DeleteFunc(c.in.outagesDuring(c.Node, life), func(outage finding) bool {
		// A kubelet that is not ready still runs its pods, until they are evicted for that.
		return outage.cause == NodeNotReady && !life.Until.IsZero() && c.disrupted().Reason != deletionByTaint
	})
}

func (c *podCase) nodeDeletion() []finding {
	// The kubelet goes on running the pod, until the garbage collector removes it.
	if !c.life().Until.IsZero() && c.disrupted().Reason != deletionByPodGC {
		return nil
	}
	return c.in.deletionOf(c.Node)
}

const (
	deletionByTaint = "DeletionByTaintManager"
	deletionByPodGC = "DeletionByPodGC"
)

func (c *podCase) disruption() []finding {
	target := c.disrupted()
	found := finding{cause: Evicted, level: words.Warning, time: target.Since, clause: c.noun + " was evicted from " + c.Node}
	if target.Reason != "" && c.anyStopped() {
		found.late = skew
	}
	switch target.Reason {
	case "":
		return nil
	case "EvictionByEvictionAPI":
		found.level, found.clause = words.Notice, found.clause+" through the Eviction API, as kubectl drain does"
	case deletionByTaint:
		found.clause, found.next = found.clause+" for a NoExecute taint that it does not tolerate", "`kubectl describe node "+c.Node+"` shows the taints."
	case corev1.PodReasonPreemptionByScheduler:
		found.cause, found.clause, found.next = Preempted, c.noun+" was preempted on "+c.Node+quoted(target.Message), words.PodReason("Preempting").Next
	default:
		found.clause += quoted(cmp.Or(target.Message, target.Reason))
	}
	return []finding{found}
}

func (c *podCase) deletion() []finding {
	at := c.asked()
	if at.IsZero() && c.record.Gone && !c.isOver() {
		// One that went while nobody watched may have finished first.
		if at = c.when(state.TopicLife, string(state.Deleted)); !c.in.lastSeenBefore(at).Equal(at) {
			return nil
		}
	}
	// One that had ended before was only cleared away.
	if finished := c.Finished(); at.IsZero() || !finished.IsZero() && finished.Before(at) && !c.anyStopped() {
		return nil
	}
	return []finding{{cause: Deleted, level: words.Notice, time: at, clause: c.noun + " was deleted before it finished"}}
}
