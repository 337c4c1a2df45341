package database

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	quotaFlag    = "--quota-backend-bytes="
	defaultQuota = 2 << 30
)

// headroom is enough for a cluster to start, and for its user to delete objects.
func headroom(quota int64) int64 { return max(quota/50, 4<<20) }

// WithHeadroom raises the quota in etcd's arguments for one run, if the database is about as large.
// A cluster cannot start without writing, and its user can delete nothing until it has started.
func WithHeadroom(args []string) []string {
	dir, quota := nodefs.EtcdDir, int64(0)
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, quotaFlag); found {
			quota, _ = strconv.ParseInt(value, 10, 64) // etcd names the mistake.
		} else if value, found := strings.CutPrefix(arg, "--data-dir="); found {
			dir = value
		}
	}
	quota = cmp.Or(quota, defaultQuota)
	size := storedSize(filepath.Join(dir, "member", "snap", "db"))
	if quota < 0 || size+headroom(quota) <= quota {
		return args
	}
	return append(args, fmt.Sprint(quotaFlag, size+headroom(quota)))
}

// storedSize is the size by which etcd goes. The file is larger, since it grows in steps.
func storedSize(path string) (size int64) {
	database, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return 0 // There is none yet, or etcd will say what is wrong with it.
	}
	defer database.Close()
	_ = database.View(func(tx *bbolt.Tx) error { size = tx.Size(); return nil })
	return size
}
