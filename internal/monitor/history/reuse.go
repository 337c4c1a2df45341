package history

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

// requeueWindow is far above the 5 minutes for which Slurm keeps an ended job by default, and so can requeue it.
const requeueWindow = time.Hour

// retireNamesake sets aside what is known of an earlier job whose id Slurm has
// given out again, after MaxJobId or a reset. Its changes stay until they are pruned.
func (b *batch) retireNamesake(job *state.Job) error {
	own := subject(job.Ref())
	var earlier Record[*state.Job]
	var encoded []byte
	var updated int64
	err := b.scan(`SELECT state, gone, updated FROM objects WHERE subject = ?`, []any{own}, &encoded, &earlier.Gone, &updated)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	earlier.Updated = fromUnix(updated)
	if err := json.Unmarshal(encoded, &earlier.Object); err != nil || !isAnother(job, earlier) {
		return err
	}
	return errors.Join(
		b.exec(`UPDATE changes SET subject = subject || '@' || ? WHERE subject = ?`, earlier.Object.Submitted.Unix(), own),
		// Its pods, and the tasks of its array.
		b.exec(`DELETE FROM links WHERE link = ? AND EXISTS (SELECT 1 FROM objects WHERE subject = links.subject AND updated < ?
			AND (gone OR state ->> 'phase' IN ('Succeeded', 'Failed')))`, job.RawID, job.Submitted.Unix()),
		b.exec(`DELETE FROM links WHERE subject = ?`, own),
		b.exec(`DELETE FROM objects WHERE subject = ?`, own),
	)
}

// isAnother tells a new job from a requeued one, which gets a new time of submission too.
func isAnother(job *state.Job, earlier Record[*state.Job]) bool {
	before := earlier.Object
	switch {
	case !job.Submitted.After(before.Submitted):
		return false
	case job.User != before.User:
		return true
	case before.State.Ended():
		return earlier.Gone || job.Submitted.Sub(earlier.Updated) > requeueWindow
	}
	return earlier.Gone && job.Submitted.Sub(earlier.Updated) > requeueWindow
}
