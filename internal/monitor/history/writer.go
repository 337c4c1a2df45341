package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/monitor/state"
)

// Origin says what a history is of.
type Origin struct {
	Cluster string
	Server  Server
	// Scope describes the filters in force. Under other filters than before,
	// an object that is missing need not have been deleted.
	Scope string
}

// Writer is the one process that adds to a history.
type Writer struct {
	db     *sql.DB
	unlock func()
	// span is the row of coverage that is being extended, or 0.
	span int64
}

// OpenWriter opens a history, or begins one.
func OpenWriter(ctx context.Context, path string, origin Origin) (_ *Writer, err error) {
	if err := disk.MakeFolder(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	w := new(Writer)
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	if err := checkFile(path, os.O_RDWR|os.O_CREATE); err != nil {
		return nil, err
	}
	if w.unlock, err = lock(path); err != nil {
		return nil, err
	}
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {"synchronous(normal)", "journal_size_limit(4194304)"}}
	if w.db, err = connect(path, settings); err != nil {
		return nil, err
	}
	w.db.SetMaxOpenConns(1)
	if err = checkFormat(ctx, w.db, path); errors.Is(err, ErrEmpty) {
		err = w.create(ctx, origin)
	}
	if err != nil {
		return nil, err
	}
	if err := w.resume(ctx, origin); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// From here on no statement changes much, and each that fires a trigger would otherwise keep its journal in a file.
	if _, err := w.db.ExecContext(ctx, `PRAGMA temp_store = memory`); err != nil {
		return nil, err
	}
	return w, keepSideFiles(ctx, w.db)
}

// lock uses a file of its own, since closing any descriptor of a database drops SQLite's locks.
func lock(path string) (unlock func(), err error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	file, err := os.OpenFile(path+"-lock", os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	if unlock, err = disk.TryLock(file.Name()); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another monitor is writing to %s: give --history another file, or use --no-history", path)
	}
	return unlock, err
}

func (w *Writer) create(ctx context.Context, origin Origin) error {
	if _, err := w.db.ExecContext(ctx, `PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = wal`); err != nil {
		return err
	}
	return w.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.Exec(schema + fmt.Sprintf(`PRAGMA application_id = %d; PRAGMA user_version = %d`, applicationID, schemaVersion)); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO origin VALUES (?, ?, 0)`, origin.Cluster, origin.Scope)
		return err
	})
}

func (w *Writer) resume(ctx context.Context, origin Origin) error {
	return w.transact(ctx, func(tx *sql.Tx) error {
		var stored Origin
		if err := tx.QueryRow(`SELECT cluster, scope FROM origin`).Scan(&stored.Cluster, &stored.Scope); err != nil {
			return err
		}
		if stored.Cluster != origin.Cluster {
			return fmt.Errorf("this is the history of cluster %q, not %q: give --history another file", stored.Cluster, origin.Cluster)
		}
		if err := origin.Server.claim(tx, origin.Cluster); err != nil {
			return err
		}
		if _, err := tx.Exec(sourcesSchema); err != nil {
			return err
		}
		if err := installCatalog(tx); err != nil {
			return fmt.Errorf("index the history: %w", err)
		}
		if stored.Scope == origin.Scope {
			return nil
		}
		// What is still in scope comes back with its next sighting.
		if _, err := tx.Exec(`UPDATE objects SET gone = 1 WHERE kind IN (?, ?) AND gone = 0`, state.KindPod, state.KindVolume); err != nil {
			return err
		}
		_, err := tx.Exec(`UPDATE origin SET scope = ?`, origin.Scope)
		return err
	})
}

// SlurmSeen returns when Slurm was last read in full, or zero.
func (w *Writer) SlurmSeen(ctx context.Context) (time.Time, error) {
	var seen int64
	err := w.db.QueryRowContext(ctx, `SELECT slurm_seen FROM origin`).Scan(&seen)
	return fromUnix(seen), err
}

// Write applies entries in order, all or none. Each is compared with what the
// file holds, so applying one again, or after a crash, adds nothing.
func (w *Writer) Write(ctx context.Context, entries []Entry) error {
	pending := &batch{span: w.span, statements: map[string]*sql.Stmt{}}
	err := w.transact(ctx, func(tx *sql.Tx) error {
		pending.tx = tx
		for _, entry := range entries {
			if err := entry.apply(pending); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		w.span = pending.span
	}
	return err
}

func (w *Writer) transact(ctx context.Context, work func(*sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Cancelling would make database/sql discard the connection and its settings.
	tx, err := w.db.Begin()
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // SQLite has often done so itself, and then complains.
		return err
	}
	return tx.Commit()
}

// Close releases the file.
func (w *Writer) Close() (err error) {
	if w.db != nil {
		err = w.db.Close()
	}
	if w.unlock != nil {
		w.unlock()
	}
	return err
}

func fromUnix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
