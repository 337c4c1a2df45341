package etcdfile

import (
	"context"
	"errors"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// Export writes a new database with the present keys and leases, and so with no
// earlier revision and no free page. It names no member and no place in a log,
// so an etcd that finds it without a log starts as a new cluster with these keys.
func (d *Database) Export(ctx context.Context, path string) (err error) {
	file, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// Without this mark, the revision would go back if the last write was a deletion.
	last := mvcc.RevToBytes(mvcc.Revision{Main: d.store.Rev()}, mvcc.NewRevBytes())
	marks := []record{{schema.ScheduledCompactKeyName, last}, {schema.FinishedCompactKeyName, last}}
	return errors.Join(put(file, schema.Meta.Name(), marks), d.exportLeases(file), d.exportKeys(ctx, file))
}

type record struct{ key, value []byte }

func put(file *bolt.DB, bucketName []byte, records []record) error {
	return file.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(bucketName)
		if err != nil {
			return err
		}
		for _, record := range records {
			if err := bucket.Put(record.key, record.value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Database) exportLeases(file *bolt.DB) error {
	d.backend.ForceCommit()
	tx := d.backend.ReadTx()
	tx.RLock()
	defer tx.RUnlock()
	var leases []record
	if err := tx.UnsafeForEach(schema.Lease, func(key, value []byte) error {
		leases = append(leases, record{key, value})
		return nil
	}); err != nil {
		return err
	}
	return put(file, schema.Lease.Name(), leases)
}

// exportKeys keeps each key's revision, which is its object's resourceVersion.
func (d *Database) exportKeys(ctx context.Context, file *bolt.DB) error {
	var page []record
	keysAt := map[int64]int64{}
	for pair, err := range d.List(ctx, "") {
		if err != nil {
			return err
		}
		value, err := proto.Marshal(pair)
		if err != nil {
			return err
		}
		revision := mvcc.Revision{Main: pair.ModRevision, Sub: keysAt[pair.ModRevision]}
		keysAt[pair.ModRevision]++
		if page = append(page, record{mvcc.RevToBytes(revision, mvcc.NewRevBytes()), value}); len(page) == pageSize {
			if err := put(file, schema.Key.Name(), page); err != nil {
				return err
			}
			page = nil
		}
	}
	return put(file, schema.Key.Name(), page)
}
