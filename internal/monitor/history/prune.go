package history

import (
	"context"
	"database/sql"
	"time"
)

// Retention says how much of the past is kept. The present state is always kept.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// DefaultRetention keeps 30 days, in at most 2 GiB. That holds a full history of release 0.1.0, which had 1 GiB, with its index.
func DefaultRetention() Retention { return Retention{MaxAge: 30 * 24 * time.Hour, MaxBytes: 2 << 30} }

// Prune deletes the oldest changes until both limits hold, and gives the space back.
func (w *Writer) Prune(ctx context.Context, now time.Time, limits Retention) error {
	if err := w.forget(ctx, now.Add(-limits.MaxAge).Unix()); err != nil {
		return err
	}
	for {
		var size int64
		err := w.db.QueryRowContext(ctx, `SELECT (page_count - freelist_count) * page_size
			FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size)
		if err != nil {
			return err
		}
		if size <= limits.MaxBytes {
			break
		}
		// A tenth at a time leaves room for a while.
		var cutoff sql.NullInt64
		err = w.db.QueryRowContext(ctx, `SELECT coalesce(
			(SELECT time FROM changes ORDER BY time LIMIT 1 OFFSET (SELECT count(*) / 10 FROM changes)),
			(SELECT max(updated) FROM objects WHERE gone = 1))`).Scan(&cutoff)
		if err != nil {
			return err
		}
		if !cutoff.Valid {
			break
		}
		if err := w.forget(ctx, cutoff.Int64+1); err != nil {
			return err
		}
	}
	_, err := w.db.ExecContext(ctx, `PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(passive)`)
	return err
}

// forgetAtOnce is about the most changes, and objects, that one transaction deletes. It holds their pages in memory.
const forgetAtOnce = 2000

// forget deletes what is older than the cutoff.
func (w *Writer) forget(ctx context.Context, cutoff int64) error {
	for {
		var step int64
		err := w.db.QueryRowContext(ctx, `SELECT min(?1,
			coalesce((SELECT time + 1 FROM changes WHERE time < ?1 ORDER BY time LIMIT 1 OFFSET ?2), ?1),
			coalesce((SELECT updated + 1 FROM objects WHERE gone = 1 AND updated < ?1 ORDER BY updated LIMIT 1 OFFSET ?2), ?1))`, cutoff, forgetAtOnce).Scan(&step)
		if err != nil {
			return err
		}
		if err := w.deleteBefore(ctx, step); err != nil || step == cutoff {
			return err
		}
	}
}

func (w *Writer) deleteBefore(ctx context.Context, cutoff int64) error {
	return w.transact(ctx, func(tx *sql.Tx) error {
		for _, statement := range []string{
			`DELETE FROM changes WHERE time < ?1`,
			`DELETE FROM links WHERE subject IN (SELECT subject FROM objects WHERE gone = 1 AND updated < ?1)`,
			`DELETE FROM objects WHERE gone = 1 AND updated < ?1`,
			`DELETE FROM coverage WHERE until < ?1 AND rowid < (SELECT max(rowid) FROM coverage)`,
			`UPDATE coverage SET since = min(?1, until) WHERE since < ?1`,
		} {
			if _, err := tx.Exec(statement, cutoff); err != nil {
				return err
			}
		}
		return nil
	})
}
