package history

import (
	"crypto/sha256"
	"database/sql"
	_ "embed"
	"encoding/hex"
	"fmt"
	"strings"

	"raftup.dev/raftup/internal/monitor/state"
)

// Triggers keep the catalog, and schemaVersion does not count it. So it is right whichever
// release writes to the file, and one that does not know it still opens the history.
//
//go:embed catalog.sql
var catalogSchema string

// catalogue brings the catalog up to date for the objects that meet a condition.
// An upsert is used because OR REPLACE and OR IGNORE on objects would override those in a trigger.
const catalogue = `
	INSERT INTO catalog SELECT NULL, * FROM catalog_source WHERE %[1]s
	ON CONFLICT (subject) DO UPDATE SET (gone, moment, label, owner, status, words, settled, failed) =
		(excluded.gone, excluded.moment, excluded.label, excluded.owner, excluded.status, excluded.words, excluded.settled, excluded.failed);
	INSERT INTO catalog_ties SELECT (SELECT id FROM catalog WHERE subject = source.subject), tie, since, until
	FROM catalog_ties_source AS source WHERE %[1]s
	ON CONFLICT (id, tie) DO UPDATE SET since = min(since, excluded.since), until = excluded.until;`

func catalogTriggers() string {
	// A tie that the new state does not renew has ended, as when a job is requeued.
	renew := `UPDATE catalog_ties SET until = new.updated WHERE id = (SELECT id FROM catalog WHERE subject = new.subject) AND +until = 1 << 40;` +
		fmt.Sprintf(catalogue, "subject = new.subject")
	return `
	CREATE TRIGGER catalog_on_insert AFTER INSERT ON objects WHEN new.kind != 'event' BEGIN ` + renew + ` END;
	CREATE TRIGGER catalog_on_update AFTER UPDATE ON objects WHEN new.kind != 'event' BEGIN
		DELETE FROM catalog WHERE subject = new.subject AND old.subject != new.subject;
		UPDATE catalog SET subject = new.subject WHERE subject = old.subject AND old.subject != new.subject; ` + renew + ` END;
	CREATE TRIGGER catalog_on_delete AFTER DELETE ON objects BEGIN DELETE FROM catalog WHERE subject = old.subject; END;
	CREATE TRIGGER catalog_untie AFTER DELETE ON catalog BEGIN DELETE FROM catalog_ties WHERE id = old.id; END;`
}

// catalogVersion names the empty table that marks a catalog as made by exactly these statements.
func catalogVersion() string {
	sum := sha256.Sum256([]byte(catalogSchema + catalogTriggers()))
	return "catalog_version_" + hex.EncodeToString(sum[:8])
}

func hasTable(tx *sql.Tx, name string) (has bool, err error) {
	err = tx.QueryRow(`SELECT count(*) FROM main.sqlite_schema WHERE name = ?`, name).Scan(&has)
	return has, err
}

// installCatalog makes the catalog anew, unless the file has this very one.
func installCatalog(tx *sql.Tx) error {
	if current, err := hasTable(tx, catalogVersion()); current || err != nil {
		return err
	}
	drops, err := collect(tx, scanText,
		`SELECT printf('DROP %s "%w";', type, name) FROM sqlite_schema WHERE name GLOB 'catalog*' AND type != 'index' ORDER BY type = 'table'`)
	if err != nil {
		return err
	}
	_, err = tx.Exec(strings.Join(drops, "") + catalogSchema + fmt.Sprintf(catalogue, "true") + catalogTriggers() +
		`CREATE TABLE ` + catalogVersion() + ` (unused)`)
	return err
}

// standIn is a catalog in memory, for one View of a file that lacks it. A reader may not write to the file.
type standIn struct {
	// since says of each kind that it has those that exist, and those that went away from then on.
	since map[state.Kind]int64
}

// needCatalog makes sure that the catalog has all that a selection could choose.
func (v *View) needCatalog(kind state.Kind, s Selection) {
	if !v.catalogued && v.err == nil {
		if v.catalogued, v.err = hasTable(v.tx, catalogVersion()); !v.catalogued && v.err == nil {
			v.catalogued, v.standIn = true, &standIn{since: map[state.Kind]int64{}}
			_, v.err = v.tx.Exec(strings.NewReplacer("CREATE TABLE", "CREATE TEMP TABLE", "CREATE VIEW", "CREATE TEMP VIEW").Replace(catalogSchema))
		}
	}
	if v.standIn != nil && v.err == nil {
		v.err = v.standIn.fill(v.tx, kind, s)
	}
}

// fill leaves out what it can, since the jobs of a month take seconds.
func (c *standIn) fill(tx *sql.Tx, kind state.Kind, s Selection) error {
	add := func(condition string, args ...any) error {
		_, err := tx.Exec(fmt.Sprintf(catalogue, condition), args...)
		return err
	}
	// A source's clock may be ahead of the monitor's.
	const skew = 3600
	since := max(0, s.Since.Unix()-skew)
	if s.Tie != "" {
		since = max(since, s.During.Since.Unix()-skew)
	}
	if s.Presence == OnlyPresent {
		since = Still().Since.Unix() - skew
	}
	switch has, begun := c.since[kind]; {
	case begun && has <= since:
		return nil
	case s.Keys != nil:
		return add(`subject IN (SELECT ?1 || '/' || value FROM json_each(?2))`, kind, jsonList(s.Keys))
	case s.Links != nil:
		return add(`subject IN (SELECT subject FROM links WHERE link IN (SELECT value FROM json_each(?1)))`, jsonList(s.Links))
	case !begun:
		c.since[kind] = since
		return add(`subject IN (SELECT subject FROM objects INDEXED BY objects_by_age WHERE kind = ?1 AND gone = 0
			UNION ALL SELECT subject FROM objects INDEXED BY objects_by_age WHERE kind = ?1 AND gone = 1 AND updated >= ?2)`, kind, since)
	default:
		c.since[kind] = since
		return add(`subject IN (SELECT subject FROM objects INDEXED BY objects_by_age WHERE kind = ?1 AND gone = 1 AND updated BETWEEN ?2 AND ?3)`, kind, since, has)
	}
}
