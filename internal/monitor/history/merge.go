package history

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
)

// CopyTo writes the history, as it stands at one moment, to a new file.
func (r *Reader) CopyTo(ctx context.Context, path string) error {
	_, err := r.db.ExecContext(ctx, `VACUUM INTO ?`, path)
	return err
}

// Merge adds to a history all that another monitor of the cluster has seen. The
// history's own monitor may run meanwhile. A second call adds nothing.
func Merge(ctx context.Context, path, other string) error {
	var clusters []string
	for _, file := range []string{path, other} {
		reader, err := OpenReader(ctx, file)
		if err != nil {
			return err
		} else if err := errors.Join(reader.Read(ctx, func(v *View) { clusters = append(clusters, v.Cluster()) }), reader.Close()); err != nil {
			return err
		}
	}
	if clusters[0] != clusters[1] {
		return fmt.Errorf("this is the history of cluster %q, not %q", clusters[1], clusters[0])
	}
	db, err := connect(path, url.Values{"_txlock": {"immediate"}, "_pragma": {"synchronous(full)"}})
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, `ATTACH ? AS other`, other); err != nil {
		return err
	}
	return (&Writer{db: db}).transact(ctx, func(tx *sql.Tx) error { return cmp.Or(mergeFacts(tx), mergeCoverage(tx)) })
}

// fact is the columns that say what changed.
const fact = `topic, part, state, reason, message, exit_code`

func mergeFacts(tx *sql.Tx) error {
	var lastOwn int64
	if err := tx.QueryRow(`SELECT coalesce(max(id), 0) FROM main.changes`).Scan(&lastOwn); err != nil {
		return err
	}
	_, err := tx.Exec(`
		INSERT INTO main.changes SELECT NULL, time, subject, namespace, name, ` + fact + `, noticed FROM other.changes AS theirs
		WHERE NOT EXISTS (SELECT 1 FROM main.changes INDEXED BY changes_by_subject WHERE subject = theirs.subject AND time = theirs.time
			AND (` + fact + `) = (theirs.topic, theirs.part, theirs.state, theirs.reason, theirs.message, theirs.exit_code))
		ORDER BY id;
		-- The monitor that began later takes all that it finds for news. What the present one has not seen is gone.
		INSERT OR IGNORE INTO main.objects SELECT subject, kind, name, updated, 1, facts, state FROM other.objects;
		INSERT OR IGNORE INTO main.links SELECT subject, link FROM other.links`)
	if err != nil {
		return err
	}
	// A fact with no time of its own is dated by the monitor that noticed it first.
	_, err = tx.Exec(`DELETE FROM main.changes WHERE id IN (SELECT id FROM (
		SELECT id, noticed AND (id > ?1) != (lag(id) OVER earlier > ?1) AND
			json_array(state, reason, message, exit_code) = lag(json_array(state, reason, message, exit_code)) OVER earlier AS repeats
		FROM main.changes WINDOW earlier AS (PARTITION BY subject, topic, part ORDER BY time, id)) WHERE repeats)`, lastOwn)
	return err
}

// mergeCoverage leaves the last span in the row that the monitor extends, and numbers the others below any that it would make.
func mergeCoverage(tx *sql.Tx) error {
	var lastRow int64
	if err := tx.QueryRow(`SELECT coalesce(max(rowid), 1) FROM main.coverage`).Scan(&lastRow); err != nil {
		return err
	}
	type span struct{ since, until int64 }
	all, err := collect(tx, func(rows *sql.Rows) (s span, err error) {
		err = rows.Scan(&s.since, &s.until)
		return s, err
	}, `SELECT since, until FROM main.coverage UNION SELECT since, until FROM other.coverage ORDER BY since`)
	if err != nil {
		return err
	}
	var merged []span
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.since <= merged[last].until {
			merged[last].until = max(merged[last].until, next.until)
		} else {
			merged = append(merged, next)
		}
	}
	_, err = tx.Exec(`DELETE FROM main.coverage`)
	for i := 0; err == nil && i < len(merged); i++ {
		row := int64(i - len(merged))
		if i == len(merged)-1 {
			row = lastRow
		}
		_, err = tx.Exec(`INSERT INTO main.coverage (rowid, since, until) VALUES (?, ?, ?)`, row, merged[i].since, merged[i].until)
	}
	return err
}
