package etcdfile

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver/txn"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// replay does what etcd does at its start: it answers a write once that is in
// the log, and puts it into the database only later. A lone member commits all of its log.
func (d *Database) replay(ctx context.Context, walDir string) error {
	if !wal.Exist(walDir) {
		return nil
	}
	index, term := schema.ReadConsistentIndex(d.backend.ReadTx())
	log, err := wal.OpenForRead(zap.NewNop(), walDir, &walpb.Snapshot{Index: &index, Term: &term})
	if err != nil {
		return fmt.Errorf("open etcd's log: %w", err)
	}
	defer log.Close()
	// The log need not have a snapshot at the very index where the database ends.
	_, _, entries, err := log.ReadAll()
	if err != nil && !errors.Is(err, wal.ErrSnapshotNotFound) {
		return fmt.Errorf("read etcd's log: %w", err)
	}
	for _, entry := range entries {
		if entry.GetType() != raftpb.EntryNormal {
			continue
		}
		request := new(etcdserverpb.InternalRaftRequest)
		if err := proto.Unmarshal(entry.Data, request); err != nil {
			return fmt.Errorf("read entry %d of etcd's log: %w", entry.GetIndex(), err)
		}
		// A request that fails here has failed for its caller too.
		_ = d.apply(ctx, request)
	}
	return nil
}

// apply leaves out the requests that change no key or lease.
func (d *Database) apply(ctx context.Context, request *etcdserverpb.InternalRaftRequest) (err error) {
	switch silent := zap.NewNop(); {
	case request.Txn != nil:
		_, _, err = txn.Txn(ctx, silent, request.Txn, false, d.store, d.leases, true)
	case request.Put != nil:
		_, _, err = txn.Put(ctx, silent, d.leases, d.store, request.Put)
	case request.DeleteRange != nil:
		_, _, err = txn.DeleteRange(ctx, silent, d.store, request.DeleteRange)
	case request.LeaseGrant != nil:
		_, err = d.leases.Grant(lease.LeaseID(request.LeaseGrant.ID), request.LeaseGrant.TTL)
	case request.LeaseRevoke != nil:
		err = d.leases.Revoke(lease.LeaseID(request.LeaseRevoke.ID))
	}
	return err
}
