package history

import (
	"crypto/sha256"
	"database/sql"
	_ "embed"
	"encoding/hex"
	"fmt"
	"strings"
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
	ON CONFLICT (subject) DO UPDATE SET (gone, moment, label, owner, status, words, settled) =
		(excluded.gone, excluded.moment, excluded.label, excluded.owner, excluded.status, excluded.words, excluded.settled);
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

// needCatalog makes a catalog in memory, for this View alone, if the file lacks one. A reader may not write to the file.
func (v *View) needCatalog() {
	if v.catalogued || v.err != nil {
		return
	}
	if v.catalogued, v.err = hasTable(v.tx, catalogVersion()); v.catalogued || v.err != nil {
		return
	}
	temporary := strings.NewReplacer("CREATE TABLE", "CREATE TEMP TABLE", "CREATE VIEW", "CREATE TEMP VIEW").Replace(catalogSchema)
	_, v.err = v.tx.Exec(temporary + fmt.Sprintf(catalogue, "true"))
	v.catalogued = true
}
