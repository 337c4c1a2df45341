package why

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// obstacle is what keeps a pod from running, or from being ready. It also explains one that was deleted without having run.
func (c *podCase) obstacle() []finding {
	for _, find := range []func() (finding, bool){c.waitsForJob, c.unplaced, c.waitingContainer, c.unprepared, c.unready} {
		if found, blocked := find(); blocked {
			found.lasts = true
			return []finding{found}
		}
	}
	return nil
}

// waitsForJob covers the pods that Slurm places, under Slinky's bridge and SUNK's scheduler.
func (c *podCase) waitsForJob() (finding, bool) {
	if c.Node != "" || c.record.Gone {
		return finding{}, false
	}
	job, tagged := c.in.JobOf(c.record)
	if !tagged || job.Gone || !job.Object.State.Waits() {
		return finding{}, false
	}
	found := c.in.waiting(job.Object)
	found.clause, found.predicate = "its job "+job.Object.ID+" "+found.predicate, ""
	found.blame = cmp.Or(found.blame, job.Object.Ref())
	return found, true
}

func (c *podCase) unplaced() (finding, bool) {
	if c.Node != "" && c.Condition(corev1.PodScheduled).Status != corev1.ConditionFalse {
		return finding{}, false
	}
	scheduled, meaning := c.Condition(corev1.PodScheduled), words.Pod(c.Pod)
	found := finding{cause: Unschedulable, level: words.Warning, time: scheduled.Since, next: nextFor(meaning, c.Ref())}
	refusal, refused := c.refusedClaim()
	switch {
	case scheduled.Reason == corev1.PodReasonSchedulingGated:
		found.level, found.clause = words.Notice, c.noun+" is held back by a scheduling gate"
	case refused:
		// The scheduler has chosen a node if it does not complain.
		if refusal.cause = CannotStart; scheduled.Reason == corev1.PodReasonUnschedulable {
			refusal.cause = Unschedulable
		}
		return refusal, true
	case scheduled.Status == corev1.ConditionFalse:
		found.clause = "no node takes " + c.noun + quoted(cmp.Or(scheduled.Message, scheduled.Reason))
	case c.Scheduler != "":
		found.level, found.clause = words.Notice, "the scheduler "+c.Scheduler+" has not placed "+c.noun
		found.next = "Check that a scheduler of that name runs."
	default:
		return finding{}, false
	}
	return found, true
}

// refusedClaim finds a claim of the pod that got no volume.
func (c *podCase) refusedClaim() (finding, bool) {
	for _, name := range c.Claims {
		for _, claim := range history.Named[*state.Volume](c.in.view, name) {
			if claim.Object.Namespace != c.Namespace || claim.Gone && (!c.record.Gone || claim.Updated.Before(c.Created)) {
				continue
			}
			if found, refused := c.in.refusal(claim.Object); refused {
				found.clause, found.predicate = "its claim "+name+" "+found.predicate, ""
				return found, true
			}
			break
		}
	}
	return finding{}, false
}

func (c *podCase) waitingContainer() (finding, bool) {
	for _, container := range c.Containers {
		waiting := state.Fact{Reason: container.WaitingReason, Message: container.WaitingMessage, Time: c.Created}
		// The kubelet drops the reason once the pod is deleted.
		if !c.Terminating.IsZero() && !hasRun(container) {
			waiting = c.lastWait(container.Name)
		}
		meaning := words.Waiting(waiting.Reason)
		if waiting.Reason == "" || !meaning.Level.Trouble() {
			continue
		}
		// Backing off says less than the error that led to it.
		if waiting.Reason == "ImagePullBackOff" && !strings.Contains(waiting.Message, "ErrImagePull") {
			for _, change := range c.changes() {
				if change.Reason == "ErrImagePull" && change.Part == container.Name {
					waiting.Message = change.Message
				}
			}
		}
		found := finding{cause: CannotStart, level: meaning.Level, time: waiting.Time, next: nextFor(meaning, c.Ref())}
		found.clause = c.container(container.Name) + " " + meaning.Text + quoted(strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": "))
		if len(container.OtherTags) > 0 {
			found.clause += ", though " + c.Node + " has " + state.List(container.OtherTags)
			found.next = "If you meant " + container.OtherTags[0] + ", name that in the pod."
		}
		return found, true
	}
	return finding{}, false
}

func (c *podCase) lastWait(container string) (last state.Fact) {
	for _, change := range c.changes() {
		if change.State == state.Waiting && change.Part == container && words.Waiting(change.Reason).Level.Trouble() {
			last = change.Fact
		}
	}
	return last
}

// hasRun is not misled by the exit that the kubelet makes up for a container which never started.
func hasRun(container state.Container) bool {
	return !container.Running.IsZero() || container.LastExit != nil || container.Exit != nil && !container.Exit.Started.IsZero()
}

// unprepared covers the warnings of a pod that has a node, but no container yet.
func (c *podCase) unprepared() (finding, bool) {
	if slices.ContainsFunc(c.Containers, hasRun) {
		return finding{}, false
	}
	if found, refused := c.refusedClaim(); refused {
		found.cause = CannotStart
		return found, true
	}
	for _, change := range slices.Backward(c.changes()) {
		if meaning, blocks := words.Obstacle(change.Reason); blocks && change.Topic == state.TopicWarning {
			return finding{cause: CannotStart, level: meaning.Level, time: change.Time, clause: c.noun + " " + meaning.Text + quoted(change.Message), next: meaning.Next}, true
		}
	}
	return finding{}, false
}

func (c *podCase) unready() (finding, bool) {
	ready := c.Condition(corev1.PodReady)
	if c.Phase != corev1.PodRunning || ready.Status != corev1.ConditionFalse || !c.life().Until.IsZero() {
		return finding{}, false
	}
	for _, change := range slices.Backward(c.changes()) {
		if change.Reason == "Unhealthy" && !change.Time.Before(ready.Since) && !isFailureOf(change, state.Liveness) {
			return finding{
				cause: ProbeFailed, level: words.Warning, time: ready.Since, clause: c.noun + " fails a check" + quoted(change.Message),
				next: "Check the probe, and whether the program serves what it asks for.",
			}, true
		}
	}
	return finding{}, false
}
