package history

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// RequeueWindow is far above the 5 minutes for which Slurm keeps an ended job by default, and so can requeue it.
const RequeueWindow = time.Hour

// reconcile compares a job with what is stored under its id, which may be the same run, another run
// or another job. It returns what to store, which is nil if that would be a step back.
func (b *batch) reconcile(job *state.Job, now time.Time) (*state.Job, error) {
	var stored Record[*state.Job]
	var encoded []byte
	err := b.scan(`SELECT state, gone FROM objects WHERE subject = ?`, []any{subject(job.Ref())}, &encoded, &stored.Gone)
	if errors.Is(err, sql.ErrNoRows) {
		return job, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &stored.Object); err != nil {
		return nil, err
	}
	switch before := stored.Object; {
	case job.Accounted && job.Submitted.Before(before.Submitted):
		return nil, b.addEarlierRun(job, now)
	case isAnother(job, stored):
		return job, b.supersede(before, now)
	case job.Accounted:
		return withAccounting(before, job), nil
	}
	return job, nil
}

// isAnother tells a new job from a requeued one, which gets a new time of submission too.
func isAnother(job *state.Job, stored Record[*state.Job]) bool {
	switch before := stored.Object; {
	case job.Submitted.Equal(before.Submitted):
		return false
	case job.User != before.User:
		return true
	case !job.Accounted:
		return job.Requeues == 0 || job.Requeues < before.Requeues
	case job.Name != before.Name:
		return true
	default:
		return before.State.Ended() && (stored.Gone || job.Submitted.Sub(before.Ended) > RequeueWindow)
	}
}

// withAccounting keeps what only the controller knew, or knew better.
func withAccounting(before, accounted *state.Job) *state.Job {
	merged := *accounted.Job
	merged.Requeues, merged.RequiredNodes = before.Requeues, before.RequiredNodes
	if !before.Submitted.Equal(merged.Submitted) {
		merged.Requeues++
	} else if before.State == merged.State && !before.Accounted {
		merged = *before.Job
		// Only accounting knows who cancelled it.
		if merged.State == slurm.Cancelled && accounted.Reason != "" {
			merged.Reason = accounted.Reason
		}
	}
	return &state.Job{Job: &merged}
}

// addEarlierRun records how a run ended, which the controller does not show once it has requeued the job.
func (b *batch) addEarlierRun(run *state.Job, now time.Time) error {
	own := subject(run.Ref())
	// A run from before the job's first submission is a namesake's.
	var belongs bool
	if err := b.scan(`SELECT EXISTS (SELECT 1 FROM changes WHERE subject = ? AND time <= ?)`, []any{own, run.Submitted.Unix()}, &belongs); err != nil || !belongs {
		return err
	}
	for _, fact := range run.Facts() {
		var known bool
		err := b.scan(`SELECT EXISTS (SELECT 1 FROM changes WHERE subject = ?1 AND time BETWEEN ?2 - 1 AND ?2 + 1 AND state = ?3)`,
			[]any{own, fact.Time.Unix(), fact.State}, &known)
		if err == nil && !known && !fact.Time.IsZero() {
			err = b.record(run.Ref(), fact, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// supersede gives a job a key of its own, since Slurm has given out its id again after MaxJobId or a reset.
func (b *batch) supersede(earlier *state.Job, now time.Time) error {
	if err := (Removed{At: now, Ref: earlier.Ref(), How: state.Forgotten}).apply(b); err != nil {
		return err
	}
	from := subject(earlier.Ref())
	earlier.Superseded = true
	to := subject(earlier.Ref())
	encoded, err := json.Marshal(earlier)
	return errors.Join(err,
		b.exec(`UPDATE changes SET subject = ? WHERE subject = ?`, to, from),
		b.exec(`UPDATE OR REPLACE links SET subject = ? WHERE subject = ?`, to, from),
		b.exec(`UPDATE OR REPLACE objects SET subject = ?, state = ? WHERE subject = ?`, to, string(encoded), from),
	)
}
