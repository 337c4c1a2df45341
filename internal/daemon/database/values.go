package database

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Key names one of raftup's own values in etcd. They lie outside Kubernetes' prefix, so no right in the API reaches them.
type Key string

func (k Key) bytes() []byte { return []byte("/raftup/" + k) }

// Get asks the quorum. A missing value has the revision 0.
func (k Key) Get(ctx context.Context) (value []byte, revision int64, err error) {
	c, err := connect()
	if err != nil {
		return nil, 0, err
	}
	defer c.Close()
	found, err := etcdserverpb.NewKVClient(c).Range(ctx, &etcdserverpb.RangeRequest{Key: k.bytes()})
	if err != nil || len(found.Kvs) == 0 {
		return nil, 0, err
	}
	return found.Kvs[0].Value, found.Kvs[0].ModRevision, nil
}

// Change stores what a function makes of the value, and calls it again if another writer came between. It returns nil to store nothing.
func (k Key) Change(ctx context.Context, change func(value []byte) ([]byte, error)) error {
	c, err := connect()
	if err != nil {
		return err
	}
	defer c.Close()
	for {
		value, revision, err := k.Get(ctx)
		if err != nil {
			return err
		} else if value, err = change(value); err != nil || value == nil {
			return err
		}
		outcome, err := etcdserverpb.NewKVClient(c).Txn(ctx, &etcdserverpb.TxnRequest{
			Compare: []*etcdserverpb.Compare{{Key: k.bytes(), Target: etcdserverpb.Compare_MOD, TargetUnion: &etcdserverpb.Compare_ModRevision{ModRevision: revision}}},
			Success: []*etcdserverpb.RequestOp{{Request: &etcdserverpb.RequestOp_RequestPut{RequestPut: &etcdserverpb.PutRequest{Key: k.bytes(), Value: value}}}},
		})
		if err != nil || outcome.Succeeded {
			return err
		}
	}
}

// Follow calls look once the watch stands, and again after each change, until either fails.
func (k Key) Follow(ctx context.Context, look func(context.Context) error) error {
	c, err := connect()
	if err != nil {
		return err
	}
	defer c.Close()
	watch, err := etcdserverpb.NewWatchClient(c).Watch(ctx)
	if err == nil {
		err = watch.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: &etcdserverpb.WatchCreateRequest{Key: k.bytes()}}})
	}
	for err == nil {
		if _, err = watch.Recv(); err == nil {
			err = look(ctx)
		}
	}
	return err
}
