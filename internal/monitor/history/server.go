package history

import (
	"database/sql"
	"fmt"
)

const serverSchema = `CREATE TABLE IF NOT EXISTS server (id INTEGER PRIMARY KEY, address TEXT NOT NULL, authority TEXT NOT NULL)`

// Server tells apart clusters of one name: kubeadm calls each of its own "kubernetes".
// A cluster may move, or replace its authority, but does not do both at once.
type Server struct {
	Address string
	// Authority is a fingerprint of the certificates that the monitor trusts.
	Authority string
}

// claim notes the server, unless the history is of another. One that is not known is taken for the same.
func (s Server) claim(tx *sql.Tx, cluster string) error {
	if s == (Server{}) {
		return nil
	} else if _, err := tx.Exec(serverSchema); err != nil {
		return err
	}
	var other string
	if err := tx.QueryRow(`SELECT coalesce(max(address), '') FROM server WHERE address != ? AND authority != ?`, s.Address, s.Authority).Scan(&other); err != nil {
		return err
	} else if other != "" {
		return fmt.Errorf("this is the history of another cluster named %q, at %s: give --cluster another name, or --history another file", cluster, other)
	}
	_, err := tx.Exec(`INSERT OR REPLACE INTO server VALUES (1, ?, ?)`, s.Address, s.Authority)
	return err
}
