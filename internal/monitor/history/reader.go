package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

// Reader reads a history, also while a monitor writes to it.
type Reader struct {
	db *sql.DB
	// Now tells the time, by which a monitor is found to have stopped.
	Now func() time.Time
}

// OpenReader opens a history that exists.
func OpenReader(ctx context.Context, path string) (*Reader, error) {
	if err := checkFile(path, os.O_RDONLY); err != nil {
		return nil, err
	}
	db, err := connect(path, url.Values{"mode": {"ro"}, "_pragma": {"temp_store(memory)"}})
	if err != nil {
		return nil, err
	}
	if err := checkFormat(ctx, db, path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Reader{db: db, Now: time.Now}, nil
}

// Close releases the file.
func (r *Reader) Close() error { return r.db.Close() }

// View is a history as it stood at one moment. After a query has failed, the
// others return nothing, and Read returns the error.
type View struct {
	tx         *sql.Tx
	now        time.Time
	statements map[string]*sql.Stmt
	decoded    map[string]state.Object
	catalogued bool
	standIn    *standIn
	err        error
}

// Now is when the View was taken.
func (v *View) Now() time.Time { return v.now }

// Read lets look query one consistent View.
func (r *Reader) Read(ctx context.Context, look func(*View)) error {
	tx, err := r.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	view := &View{tx: tx, now: r.Now(), statements: map[string]*sql.Stmt{}, decoded: map[string]state.Object{}}
	look(view)
	if err := errors.Join(view.err, tx.Rollback()); err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	return nil
}

// Record is the last known state of an object.
type Record[T state.Object] struct {
	Object T
	// Gone is set when the monitor no longer sees it.
	Gone    bool
	Updated time.Time
}

// Span is a stretch of time.
type Span struct{ Since, Until time.Time }

// Cluster returns the name of the cluster that was recorded.
func (v *View) Cluster() string {
	return strings.Join(query(v, scanText, `SELECT cluster FROM origin`), "")
}

// Coverage lists, in order, when a monitor was watching.
func (v *View) Coverage() []Span {
	return query(v, func(rows *sql.Rows) (Span, error) {
		var since, until int64
		err := rows.Scan(&since, &until)
		return Span{fromUnix(since), fromUnix(until)}, err
	}, `SELECT since, until FROM coverage ORDER BY rowid`)
}

// Keyed finds the object that has the key, if there is one.
func Keyed[T state.Object](v *View, key string) []Record[T] {
	return records[T](v, `WHERE subject = ?1 || '/' || ?2`, key)
}

// Named finds the objects of that name in any namespace, the latest first.
func Named[T state.Object](v *View, name string) []Record[T] {
	return records[T](v, `INDEXED BY objects_by_name WHERE kind = ?1 AND name = ?2 ORDER BY gone, updated DESC, rowid DESC`, name)
}

// Linked finds the pods of a job id, the jobs of a parent id, or the nodes of a Slurm name.
func Linked[T state.Object](v *View, link string) []Record[T] {
	return records[T](v, `WHERE subject IN (SELECT subject FROM links WHERE link = ?2) AND +kind = ?1 ORDER BY +gone, updated DESC`, link)
}

// Present lists the objects that exist.
func Present[T state.Object](v *View) []Record[T] {
	return records[T](v, `INDEXED BY objects_by_age WHERE kind = ?1 AND gone = 0`)
}

func records[T state.Object](v *View, condition string, args ...any) []Record[T] {
	var example T
	return query(v, scanRecord[T](v), `SELECT `+recordColumns+` FROM objects `+condition, append([]any{example.Kind()}, args...)...)
}

const recordColumns = `objects.subject, objects.state, objects.gone, objects.updated`

// scanRecord decodes each object once, since a job of many nodes comes up with each of them.
func scanRecord[T state.Object](v *View) func(*sql.Rows) (Record[T], error) {
	return func(rows *sql.Rows) (record Record[T], err error) {
		var subject string
		var encoded sql.RawBytes
		var updated int64
		if err := rows.Scan(&subject, &encoded, &record.Gone, &updated); err != nil {
			return record, err
		}
		record.Updated = fromUnix(updated)
		var known bool
		if record.Object, known = v.decoded[subject].(T); !known {
			err = json.Unmarshal(encoded, &record.Object)
			v.decoded[subject] = record.Object
		}
		return record, err
	}
}

// Always is all of time.
func Always() Span { return Span{Since: time.Unix(0, 0), Until: time.Unix(1<<40, 0)} }

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}

// query prepares each statement once, since that takes longer than most of them run.
func query[T any](v *View, scan func(*sql.Rows) (T, error), statement string, args ...any) (found []T) {
	if v.err == nil && v.statements[statement] == nil {
		v.statements[statement], v.err = v.tx.Prepare(statement)
	}
	if v.err != nil {
		return nil
	}
	var rows *sql.Rows
	if rows, v.err = v.statements[statement].Query(args...); v.err == nil {
		found, v.err = scanAll(rows, scan)
	}
	return found
}

func collect[T any](tx *sql.Tx, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	rows, err := tx.Query(statement, args...)
	if err != nil {
		return nil, err
	}
	return scanAll(rows, scan)
}

func scanAll[T any](rows *sql.Rows, scan func(*sql.Rows) (T, error)) ([]T, error) {
	defer rows.Close()
	var found []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		found = append(found, item)
	}
	return found, rows.Err()
}
