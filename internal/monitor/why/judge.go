package why

import (
	"cmp"
	"fmt"
	"strings"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// judgedRun is a run and its cause.
type judgedRun struct {
	*runCase
	number int
	found  finding
	// predicate follows the job's name.
	predicate string
}

func (r judgedRun) describe() Run {
	return Run{Number: r.number, State: r.State, Nodes: r.Nodes, Submitted: r.Submitted, Started: r.Started, Ended: r.Ended, Cause: r.found.cause, Summary: r.predicate}
}

type judgement struct {
	Verdict
	runs []judgedRun
}

// Job gives the verdict on one job, one task of an array, or the tasks that wait together.
func (in *Inquiry) Job(record history.Record[*state.Job]) Verdict {
	return in.judge(record, in.PodsOf(record)).Verdict
}

func (in *Inquiry) judge(record jobRecord, pods []podRecord) (j judgement) {
	runs := in.runsOf(record.Object)
	for index, run := range runs {
		c := &runCase{Job: run, in: in, ref: record.Object.Ref(), pods: pods, requeued: index < len(runs)-1}
		if !c.requeued && record.Gone && !run.State.Ended() {
			c.vanished = in.lastSeenBefore(record.Updated)
		}
		found, predicate := c.judge()
		j.runs = append(j.runs, judgedRun{c, index + 1, found, predicate})
	}
	last := j.runs[len(runs)-1]
	found, predicate := last.found, last.predicate
	if len(runs) > 1 {
		before := j.runs[len(runs)-2]
		// Until something else happens to it, a job is where it is because of its requeue.
		if uneventful := found.cause == None || found.cause == Queued || before.found.cause != Requeued && last.State.Waits(); uneventful && !last.State.Ended() {
			level, next := found.level, found.next
			found, predicate = before.found, before.predicate+", and now "+predicate
			// Slurm has already done what the advice for a job that is over would be.
			if found.level = level; level.Trouble() || before.found.predicate != "" {
				found.next = next
			}
		} else {
			predicate += ". Before that, it " + before.predicate
		}
	}
	var sources []state.Kind
	if !last.State.Ended() && !record.Gone {
		sources = []state.Kind{state.KindJob}
	}
	j.Verdict = in.verdict(record.Object.Ref(), found, predicate, sources...)
	return j
}

// judge finds the cause of a run's state, and puts it in words.
func (c *runCase) judge() (finding, string) {
	if c.State.Waits() && !c.requeued && c.vanished.IsZero() {
		found := c.in.waiting(&state.Job{Job: c.Job})
		return found, found.predicate
	}
	found, explained := c.diagnose()
	meaning := words.JobState(c.State)
	outcome := meaning.Text
	switch {
	case c.requeued && found.predicate != "" && found.cause != Requeued:
		return found, found.predicate + ", and was requeued"
	case found.predicate != "":
		return found, found.predicate
	case c.requeued:
		outcome = "was requeued"
	case !c.vanished.IsZero():
		outcome, meaning.Level = "vanished from Slurm", words.Warning
	case c.State == "" && explained:
		return found, "has no record from Slurm, but " + found.clause
	case c.State == "":
		return finding{cause: Unknown, level: words.Notice}, "has no record from Slurm, and its pods show no failure"
	case c.State == slurm.NodeFail:
		outcome = "failed"
	case c.State.Ended():
	case explained:
		return found, outcome + ", but " + found.clause
	default:
		found = finding{cause: None, level: meaning.Level, next: nextFor(meaning, c.ref)}
		if c.State == "SUSPENDED" || c.State == "STOPPED" {
			found.cause = Suspended
		} else if meaning.Level.Trouble() {
			found.cause = NodeFailed
		}
		if c.State == slurm.Running && len(c.Nodes) > 0 {
			outcome += " on " + state.List(c.Nodes)
		}
		return found, outcome
	}
	if !explained {
		return finding{cause: Unknown, level: meaning.Level, time: c.Ended}, outcome + ", and the history does not show why"
	}
	found.level = max(found.level, meaning.Level)
	return found, outcome + " because " + found.clause
}

// waiting explains a job that is in the queue, by the reason that Slurm gives.
func (in *Inquiry) waiting(job *state.Job) finding {
	wait := words.PendingReason(job.Reason)
	// Other states than Pending say more than their reason does.
	if meaning := words.JobState(job.State); job.State != slurm.Pending && !wait.Held {
		wait = words.Wait{Meaning: meaning, Held: meaning.Level.Trouble()}
	}
	if wait.ForNodes {
		if found, needed := in.neededNode(job); needed {
			return found
		}
	}
	detail := job.Reason
	if strings.HasPrefix(detail, "Dependency") && job.Dependency != "" {
		detail += ": " + job.Dependency
	}
	found := finding{cause: Queued, level: wait.Level, predicate: wait.Text + quoted(detail), next: nextFor(wait.Meaning, job.Ref())}
	if wait.Held {
		found.cause = Held
	} else if wait.Level.Trouble() {
		found.cause = Blocked
	}
	return found
}

// neededNode finds a node that a job asked for by name, and that takes no jobs.
func (in *Inquiry) neededNode(job *state.Job) (finding, bool) {
	for _, name := range job.RequiredNodes {
		m := in.SlurmMachine(name)
		node := m.Slurm.Object
		if node == nil || m.Slurm.Gone || outOfService(node.State) == None {
			continue
		}
		meaning := words.SlurmNodeState(node.State)
		found := finding{
			cause: outOfService(node.State), level: min(meaning.Level, words.Warning), blame: m.Ref, node: m.Ref.Name, time: node.ReasonTime,
			predicate: fmt.Sprintf("is pending because it needs node %s, which %s%s", name, meaning.Text, quoted(node.Reason)),
			next:      cmp.Or(nextFor(meaning, node.Ref()), "Wait for it, or submit the job without --nodelist."),
		}
		if found.cause == SlurmNodeDown && isUnasked(node.Reason) {
			if root := in.Node(m); root.Cause == NodeLost || root.Blame.Kind == state.KindPod {
				found.cause, found.blame, found.next = root.Cause, root.Blame, root.Next
			}
		}
		return found, true
	}
	return finding{}, false
}
