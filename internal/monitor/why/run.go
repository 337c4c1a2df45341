package why

import (
	"cmp"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// Run is one of the times that a job was in the queue, and what came of it.
type Run struct {
	// Number counts the runs that the history has, from 1.
	Number    int            `json:"number"`
	State     slurm.JobState `json:"state"`
	Nodes     []string       `json:"nodes,omitempty"`
	Submitted time.Time      `json:"submitted,omitzero"`
	Started   time.Time      `json:"started,omitzero"`
	Ended     time.Time      `json:"ended,omitzero"`
	Cause     Cause          `json:"cause"`
	// Summary says what became of it, and lacks a subject.
	Summary string `json:"summary"`
}

// runsOf gives a job as it was in each run, the present one last. Slurm shows only that one, but each requeue renews the time of submission.
func (in *Inquiry) runsOf(job *state.Job) (runs []*slurm.Job) {
	var run *slurm.Job
	// Release 0.1.0 counted no requeues, and kept a namesake's changes under the same key.
	uncounted := job.Requeues == 0
	for _, change := range in.view.ChangesOn(job.Ref(), state.TopicLife, "", history.Span{Since: history.Always().Since, Until: job.Submitted}, maxEvidence) {
		switch {
		case change.State == string(state.Forgotten) && uncounted:
			run, runs = nil, nil
		case change.State == state.Started && run != nil:
			run.Started, run.Nodes = change.Time, change.Nodes()
		case change.State != state.Submitted, len(runs) > 0 && change.Time.Equal(runs[len(runs)-1].Submitted):
		default:
			if run != nil {
				run.Ended = change.Time
			}
			if run = nil; change.Time.Before(job.Submitted) {
				run = &slurm.Job{RawID: job.RawID, ID: job.ID, State: slurm.Requeued, Submitted: change.Time, Ended: job.Submitted}
				runs = append(runs, run)
			}
		}
	}
	from := 0
	for index, run := range runs {
		resubmitted := run.Ended
		if in.findEnd(job.Ref(), run); uncounted && run.State.Ended() && resubmitted.Sub(run.Ended) > history.RequeueWindow {
			from = index + 1
		}
	}
	return append(runs[from:], job.Job)
}

// findEnd fills in how an earlier run ended, if the monitor or accounting saw that.
func (in *Inquiry) findEnd(job state.Ref, run *slurm.Job) {
	within := history.Span{Since: cmp.Or(run.Started, run.Submitted).Add(time.Second), Until: run.Ended}
	for _, change := range in.view.ChangesOn(job, state.TopicSlurm, "", within, maxEvidence) {
		switch jobState := slurm.JobState(change.State); {
		case jobState.Ended(), jobState == slurm.Requeued && !change.Noticed:
			run.State, run.Ended, run.ExitCode, run.Reason, run.Accounted = jobState, change.Time, change.ExitCode, change.Reason, true
			_, _ = fmt.Sscanf(change.Message, "signal %d", &run.Signal) // Most ends have none.
			return
		case jobState == slurm.Completing:
			run.Ended = earliest(run.Ended, change.Time)
		}
	}
}
