package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// runCase is the evidence on one run of a job.
type runCase struct {
	*slurm.Job
	in   *Inquiry
	ref  state.Ref
	pods []podRecord
	// requeued is set if another run followed.
	requeued bool
	// vanished is when Slurm ceased to list a job that had not ended, or zero.
	vanished time.Time

	// suspects and downed are filled in by the first rule that needs them.
	suspects []Machine
	downed   []downing
}

func (c *runCase) life() history.Span {
	return history.Span{Since: cmp.Or(c.Started, c.Submitted), Until: cmp.Or(c.Ended, c.vanished)}
}

func (c *runCase) own(cause Cause, detail string) []finding {
	meaning, ref := words.JobState(c.State), c.ref
	// A heterogeneous job has one script, which is its leader's.
	ref.Name, _, _ = strings.Cut(ref.Name, "+")
	return []finding{{cause: cause, level: meaning.Level, predicate: meaning.Text + detail, next: nextFor(meaning, ref), time: c.Ended}}
}

// ownEnd covers the ends that Slurm brings about, or sees for itself.
func (c *runCase) ownEnd() []finding {
	switch c.State {
	case slurm.Completed, slurm.Revoked:
		return c.own(None, "")
	case slurm.Timeout:
		return c.own(TimeLimit, " after "+state.Duration(c.Ended.Sub(c.life().Since)))
	case slurm.Deadline:
		return c.own(TimeLimit, "")
	case slurm.Preempted:
		return c.own(Preempted, "")
	case slurm.OutOfMemory:
		return c.own(OOMKilled, " on "+state.List(c.Nodes))
	case slurm.BootFail:
		return c.own(NodeFailed, "")
	case slurm.Cancelled:
		// Slinky's bridge and SUNK's scheduler cancel the job that held a pod's place, once the pod is done.
		pods := c.ownPods()
		if len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *podCase) bool {
			return pod.Phase != corev1.PodSucceeded || pod.Finished().After(c.Ended) || first(pod.ownEnd()).cause != None
		}) {
			return []finding{{cause: None, predicate: "succeeded: its pods completed, and it was then cancelled to free its nodes", time: c.Ended}}
		}
	}
	return nil
}

// ownPods leaves out the pods of the job's other runs.
func (c *runCase) ownPods() (pods []*podCase) {
	for _, record := range c.pods {
		pod, life := c.in.podCase(record, "its pod "+record.Object.Namespace+"/"+record.Object.Name), c.life()
		finished := pod.Finished()
		if (finished.IsZero() || !finished.Before(life.Since)) && (life.Until.IsZero() || !pod.Created.After(life.Until)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// podFailures lists what went wrong with the job's pods, and that the job did not outlive.
func (c *runCase) podFailures() (failures []finding) {
	end := c.life().Until
	for _, pod := range c.ownPods() {
		found, explained := pod.diagnose()
		switch {
		case !explained, found.cause == None, found.cause == Queued:
		case end.IsZero() && (found.level.Trouble() || found.cause == Deleted || found.cause == Evicted), !end.IsZero() && c.couldFollow(pod, found):
			failures = append(failures, found)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	isOutage := func(f finding) bool { return f.lasts && f.blame.Kind == state.KindNode }
	// A node that is out of reach now matters more than what a job that still runs has been through.
	if end.IsZero() && (slices.ContainsFunc(failures, isOutage) || len(c.nodeOutages())+len(c.nodesSetDown()) > 0) {
		return slices.DeleteFunc(failures, func(f finding) bool { return !isOutage(f) })
	}
	// A job that hangs on a lost node is ended by Slurm or by its user, not by its pod.
	if c.State == slurm.NodeFail || c.State == slurm.Requeued {
		if c.machines(); len(c.downed) > 0 {
			return nil
		}
	}
	return failures
}

// cancelLag is how soon after its pod's end a controller cancels a job.
const cancelLag = time.Minute

// couldFollow reports whether the run's end can be a consequence of what happened to a pod.
func (c *runCase) couldFollow(pod *podCase, found finding) bool {
	end, finished, window := c.life().Until, pod.Finished(), lead
	if c.State == slurm.Cancelled {
		window = cancelLag
	}
	switch {
	case found.lasts:
		// A pod that cannot start ends no job.
		return found.blame.Kind == state.KindNode && !c.wasRequeuedOnRequest() || c.State == slurm.Failed
	case found.time.Equal(end) && (found.cause == Deleted || found.cause == Evicted):
		// It was stopped because the job was over, unless it had ended by then.
		return pod.isOver() && !pod.overBy().After(end)
	case !found.recovered.IsZero() && end.Sub(found.recovered) > skew:
		return false
	}
	// A pod may take long to stop.
	return end.Sub(found.time) <= window || !finished.IsZero() && end.Sub(finished) <= window && found.cause != ContainerFailed && found.cause != OOMKilled
}

// scriptExit is the script's own account, unless that is only that something killed it.
func (c *runCase) scriptExit() []finding {
	if c.State != slurm.Failed || c.wasKilled() {
		return nil
	}
	return c.stop()
}

func (c *runCase) wasKilled() bool {
	return c.State == slurm.Failed && (words.FromOutside(c.ExitCode) || words.FromOutside(128+c.Signal))
}

// launchFailure is the signal by which Slurm reports a script that it could not start.
const launchFailure = 53

// stop says how a run was stopped, where nothing shows by what.
func (c *runCase) stop() []finding {
	switch c.State {
	case slurm.Failed:
		return c.own(JobFailed, c.exitStatus())
	case slurm.Cancelled:
		if strings.HasPrefix(c.Reason, "by ") {
			return c.own(Cancelled, " "+c.Reason)
		}
		return c.own(Cancelled, "")
	case slurm.NodeFail:
		return c.own(NodeFailed, ", and the history does not show what happened to that")
	case slurm.Requeued:
		found := finding{cause: Requeued, level: words.Notice, time: c.Ended, predicate: "was requeued on request"}
		if !c.Accounted {
			found.predicate = "was requeued, and the history does not show whether on request or for another job"
		}
		return []finding{found}
	}
	return nil
}

func (c *runCase) exitStatus() string {
	switch {
	case c.Signal == launchFailure:
		return " because Slurm could not launch its script, often for an output file that cannot be written"
	case c.Signal != 0 && c.wasKilled():
		return " because its script was killed by " + words.Signal(c.Signal) + ", and the history does not show who sent that"
	case c.Signal != 0:
		return " because its script was ended by " + words.Signal(c.Signal)
	case c.ExitCodeFolded && c.ExitCode > 0:
		return fmt.Sprintf(" because its script exited with code %d or %d, which this Slurm's sacct does not tell apart", c.ExitCode, c.ExitCode+128)
	case c.ExitCode == 0:
		return ", and Slurm gives no exit code" + quoted(c.Reason)
	}
	return fmt.Sprintf(" because its script exited with code %d%s", c.ExitCode, quoted(words.ExitCode(c.ExitCode)))
}
