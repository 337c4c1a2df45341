// Package etcdfile edits the database of an etcd that does not run, with etcd's own code.
package etcdfile

import (
	"context"
	"errors"
	"iter"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"
)

// pageSize is how many keys are in memory at once.
const pageSize = 500

// Database is an open copy of etcd's file. On a damaged one etcd's code panics, or ends the process.
type Database struct {
	backend backend.Backend
	leases  lease.Lessor
	store   mvcc.KV
}

// Open opens a database, and adds the writes that only the files of its write-ahead log hold.
func Open(ctx context.Context, path, walDir string) (*Database, error) {
	config := backend.DefaultBackendConfig(zap.NewNop())
	config.Path, config.UnsafeNoFsync = path, true
	d := &Database{backend: backend.New(config)}
	d.leases = lease.NewLessor(config.Logger, d.backend, nil, lease.LessorConfig{})
	d.store = mvcc.NewStore(config.Logger, d.backend, d.leases, mvcc.StoreConfig{})
	if err := d.replay(ctx, walDir); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close lets go of the file, which still holds all that it ever held.
func (d *Database) Close() error {
	d.leases.Stop()
	return errors.Join(d.store.Close(), d.backend.Close())
}

// List yields the keys that begin with a prefix, in order. They may be changed meanwhile.
func (d *Database) List(ctx context.Context, prefix string) iter.Seq2[*mvccpb.KeyValue, error] {
	return func(yield func(*mvccpb.KeyValue, error) bool) {
		for from := prefix; ; {
			// Kubernetes' keys are text, so none holds this last byte.
			page, err := d.store.Range(ctx, []byte(from), []byte(prefix+"\xff"), mvcc.RangeOptions{Limit: pageSize})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, pair := range page.KVs {
				if !yield(pair, nil) {
					return
				}
				from = string(pair.Key) + "\x00"
			}
			if len(page.KVs) < pageSize {
				return
			}
		}
	}
}

// Replace gives a key another value.
func (d *Database) Replace(pair *mvccpb.KeyValue, value []byte) {
	d.store.Put(pair.Key, value, lease.LeaseID(pair.Lease))
}

// Delete removes a key, if it exists.
func (d *Database) Delete(key string) { d.store.DeleteRange([]byte(key), nil) }
