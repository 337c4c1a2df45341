package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// judge finds the cause of a job's state, and puts it in a sentence.
func (in *inquiry) judge(record jobRecord, pods []podRecord) (finding, string) {
	job := record.Object.Job
	opening := record.Object.Ref().String() + " " + jobOutcome(record)
	if cause, certain := ownCause(job); certain {
		return finding{cause: cause, time: job.Ended}, opening
	}
	over := job.State.Ended() || record.Gone
	if job.State == slurm.Pending && !over {
		if found, held := in.heldByNode(job); held {
			return found, opening + " because " + found.clause
		}
		if found, explained := in.blamePods(job, pods); explained {
			return found, opening + ", and " + found.clause
		}
		return finding{cause: Queued}, opening + quoted(job.Reason)
	}
	found, explained := in.blame(job, pods)
	switch {
	case explained && found.cause == SlurmDrain && over:
		// A drain ends no job by itself, but it is why people and operators end them.
		return found, fmt.Sprintf("%s %s after %s", opening, state.Duration(cmp.Or(job.Ended, record.Updated).Sub(found.time)), found.clause)
	case explained && over:
		return found, opening + " because " + found.clause
	case explained:
		return found, opening + ", but " + found.clause
	case !over:
		return finding{cause: None}, opening
	case job.State == slurm.OutOfMemory:
		return finding{cause: OOMKilled, time: job.Ended}, opening + " because it ran out of memory on " + state.List(job.Nodes)
	case job.State == slurm.Cancelled:
		return finding{cause: Cancelled, time: job.Ended}, opening + ", and nothing had gone wrong on its pods or nodes"
	}
	return finding{cause: Unknown, time: job.Ended}, opening + exitStatus(job) + ", and the history does not show why"
}

// ownCause recognises the states that Slurm brings about by itself.
func ownCause(job *slurm.Job) (Cause, bool) {
	switch job.State {
	case slurm.Completed:
		return None, true
	case slurm.Timeout, slurm.Deadline:
		return TimeLimit, true
	case slurm.Preempted:
		return Preempted, true
	}
	return Unknown, false
}

func jobOutcome(record jobRecord) string {
	switch job := record.Object; {
	case job.State == slurm.Completed:
		return "completed"
	case job.State == slurm.Cancelled:
		return "was cancelled"
	case job.State == slurm.Timeout:
		return "reached its time limit"
	case job.State == slurm.Deadline:
		return "missed its deadline"
	case job.State == slurm.Preempted:
		return "was preempted by another job"
	case job.State.Ended():
		return "failed"
	case record.Gone:
		return "vanished from Slurm"
	default:
		return "is " + strings.ToLower(string(job.State))
	}
}

func exitStatus(job *slurm.Job) string {
	switch {
	case job.State != slurm.Failed:
		return quoted(string(job.State))
	case job.Signal != 0:
		return fmt.Sprint(" on signal ", job.Signal)
	}
	return fmt.Sprint(" with exit code ", job.ExitCode)
}

// blame looks at the pods, then the nodes. That a pod was deleted says least.
func (in *inquiry) blame(job *slurm.Job, pods []podRecord) (finding, bool) {
	ofPod, podExplains := in.blamePods(job, pods)
	if podExplains && ofPod.cause != Deleted {
		return ofPod, true
	}
	if found, explained := in.blameNodes(job); explained && (found.cause != SlurmDrain || job.State != slurm.OutOfMemory) {
		return found, true
	}
	return ofPod, podExplains
}

// blamePods picks the first thing that went wrong while the job ran, since the other pods follow.
func (in *inquiry) blamePods(job *slurm.Job, pods []podRecord) (finding, bool) {
	until := job.Ended
	if !until.IsZero() {
		until = until.Add(skew)
	}
	var findings []finding
	for _, pod := range pods {
		found, explained := in.podCase(pod, "its pod "+pod.Object.Namespace+"/"+pod.Object.Name, until).diagnose()
		if explained && couldEnd(found, job) {
			findings = append(findings, found)
		}
	}
	if len(findings) == 0 {
		return finding{}, false
	}
	return slices.MinFunc(findings, func(a, b finding) int { return cmp.Or(cmp.Compare(vagueness(a), vagueness(b)), a.time.Compare(b.time)) }), true
}

// couldEnd tells a cause of a job's end from its consequences, and from an earlier run's troubles.
func couldEnd(found finding, job *slurm.Job) bool {
	lasting := found.cause == Unschedulable || found.cause == CannotStart
	switch late := found.time.Sub(job.Ended); {
	case found.time.Before(job.Started.Add(-skew)) && !lasting:
		return false
	case job.Ended.IsZero():
		return true
	case found.cause == Deleted, found.cause == ContainerFailed && job.State == slurm.Cancelled:
		return late < 0
	case job.State == slurm.Cancelled:
		return late <= 0
	case found.cause == NodeLost:
		return late <= lag
	default:
		return late <= skew
	}
}

func vagueness(found finding) int {
	return slices.Index([]Cause{ContainerFailed, Deleted}, found.cause)
}

// blameNodes looks for a node that Kubernetes lost, or that Slurm took out of service, while the job ran.
func (in *inquiry) blameNodes(job *slurm.Job) (finding, bool) {
	within := history.Span{Since: job.Started, Until: history.Always().Until}
	if !job.Ended.IsZero() {
		within = history.Span{Since: job.Ended.Add(-min(lead, job.Ended.Sub(job.Started))), Until: job.Ended.Add(skew)}
	}
	var outOfService finding
	for _, node := range job.Nodes {
		m := in.slurmMachine(node)
		if found, lost := in.outageAt(m.name, job.Ended, lag); lost && couldEnd(found, job) {
			return found, true
		}
		if m.slurm.Object == nil || job.Ended.IsZero() && m.slurm.Object.State.TakesJobs() {
			continue
		}
		for _, change := range in.view.ChangesOn(m.slurm.Object.Ref(), state.TopicSlurmReason, "", within, maxSteps) {
			switch {
			case change.State == state.SetDown:
				outOfService = finding{cause: SlurmNodeDown, node: m.name, time: change.Time, clause: "Slurm set its node " + node + " down" + quoted(change.Reason)}
			case outOfService.cause != SlurmNodeDown && (job.Ended.IsZero() || !change.Time.After(job.Ended)):
				outOfService = finding{cause: SlurmDrain, node: m.name, time: change.Time, clause: "Slurm began to drain its node " + node + quoted(change.Reason)}
			}
		}
	}
	return outOfService, outOfService.cause != ""
}

// heldByNode explains a job that waits for a node which takes no jobs.
func (in *inquiry) heldByNode(job *slurm.Job) (finding, bool) {
	for _, name := range job.RequiredNodes {
		m := in.slurmMachine(name)
		if node := m.slurm.Object; node != nil && !node.State.TakesJobs() {
			found := finding{cause: SlurmNodeDown, node: m.name, time: node.ReasonTime}
			if node.State == slurm.Draining || node.State == slurm.Drained {
				found.cause = SlurmDrain
			}
			found.clause = "it needs node " + name + ", which is " + string(node.State) + quoted(node.Reason)
			return found, true
		}
	}
	return finding{}, false
}
