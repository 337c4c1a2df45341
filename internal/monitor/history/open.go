// Package history stores what changed in a SQLite file, and reads it back.
package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"

	"raftup.dev/raftup/internal/linux/disk"
)

const (
	// schemaVersion is stored as SQLite's user_version.
	schemaVersion = 1
	// applicationID, "raft" in ASCII, tells a history from other databases.
	applicationID = 0x72616674
)

// Times are seconds since 1970. A subject is KIND/KEY.
const schema = `
CREATE TABLE origin (cluster TEXT NOT NULL, scope TEXT NOT NULL, slurm_seen INTEGER NOT NULL);

-- The spans of time in which a monitor was watching.
CREATE TABLE coverage (since INTEGER NOT NULL, until INTEGER NOT NULL);

-- The last known state of everything.
CREATE TABLE objects (
	subject TEXT PRIMARY KEY,
	kind    TEXT NOT NULL,
	name    TEXT NOT NULL,
	updated INTEGER NOT NULL,
	gone    INTEGER NOT NULL,
	facts   BLOB NOT NULL, -- 8-byte hashes of the facts that are already among the changes
	state   TEXT NOT NULL  -- JSON
);
CREATE INDEX objects_by_name ON objects (kind, name);
CREATE INDEX objects_by_age ON objects (gone, updated, kind);

-- Each job that a pod was ever tagged with, a job's parent id, and a node's name in Slurm.
CREATE TABLE links (subject TEXT NOT NULL, link TEXT NOT NULL, PRIMARY KEY (subject, link)) WITHOUT ROWID;
CREATE INDEX links_by_link ON links (link);

CREATE TABLE changes (
	id        INTEGER PRIMARY KEY,
	time      INTEGER NOT NULL,
	subject   TEXT NOT NULL,
	namespace TEXT NOT NULL,
	name      TEXT NOT NULL,
	topic     TEXT NOT NULL,
	part      TEXT NOT NULL,
	state     TEXT NOT NULL,
	reason    TEXT NOT NULL,
	message   TEXT NOT NULL,
	exit_code INTEGER NOT NULL,
	noticed   INTEGER NOT NULL -- 1 if time is only when the monitor saw it
);
CREATE INDEX changes_by_subject ON changes (subject, time);
CREATE INDEX changes_by_time ON changes (time);
`

// ErrEmpty means that the file holds no history yet.
var ErrEmpty = errors.New("nothing has been recorded yet")

func connect(path string, settings url.Values) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	settings.Add("_pragma", "busy_timeout(10000)")
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String())
}

// checkFormat returns ErrEmpty for a database that has nothing in it.
func checkFormat(ctx context.Context, db *sql.DB, path string) error {
	var application, version, tables int
	err := db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	failure, fromSQLite := errors.AsType[*sqlite.Error](err)
	switch {
	case fromSQLite && failure.Code() == sqlitelib.SQLITE_NOTADB, err == nil && tables > 0 && application != applicationID:
		return fmt.Errorf("%s is not a raftup history: give --history another file", path)
	case fromSQLite && failure.Code() == sqlitelib.SQLITE_CORRUPT:
		return fmt.Errorf("%s is damaged: move it away to begin a new history: %w", path, err)
	case err != nil:
		return fmt.Errorf("read %s: %w", path, err)
	case tables == 0:
		return fmt.Errorf("%s: %w", path, ErrEmpty)
	case version > schemaVersion:
		return &disk.NewerFormatError{Path: path, Found: version, Newest: schemaVersion}
	}
	return nil
}

// checkFile gives the system's own error, where SQLite would only say that it cannot open the file.
func checkFile(path string, flags int) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: give --history a file's name", path)
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("a history is private to the user who made it or its cluster, so use that account or sudo: %w", err)
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// keepSideFiles keeps the -wal and -shm files after closing, since a reader
// who may not write to the folder needs them and could not make them.
func keepSideFiles(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driverConn any) error {
		_, err := driverConn.(sqlite.FileControl).FileControlPersistWAL("main", 1)
		return err
	})
}
