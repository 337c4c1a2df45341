package etcdfile

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"google.golang.org/protobuf/proto"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startEtcd starts one that puts writes into its database only when it has to.
func startEtcd(t *testing.T, dir string) *etcdserver.EtcdServer {
	config := embed.NewConfig()
	config.Dir, config.LogLevel, config.UnsafeNoFsync, config.BackendBatchInterval = dir, "fatal", true, time.Hour
	config.TickMs, config.ElectionMs = 10, 100
	config.ListenClientUrls, config.ListenPeerUrls = nil, []url.URL{{Scheme: "unix", Path: filepath.Join(t.TempDir(), "peer")}}
	config.AdvertisePeerUrls = config.ListenPeerUrls
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	etcd := get(embed.StartEtcd(config))
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	return etcd.Server
}

func TestExportHasEveryWriteAndNoPast(t *testing.T) {
	ctx, originDir, copyDir, cloneDir := t.Context(), t.TempDir(), t.TempDir(), t.TempDir()
	origin := startEtcd(t, originDir)
	put := func(key, value string, lease int64) {
		request := &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(key), Value: []byte(value), Lease: lease}}}
		get(origin.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{request}}))
	}
	put("/deleted", "bygone", 0)
	put("/replaced", "bygone", 0)
	get(origin.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("/deleted")}))
	put("/replaced", "present", 0)
	put("/leased", "present", get(origin.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 7, TTL: 3600})).ID)
	for i := range 2 * pageSize {
		put(fmt.Sprint("/late/", i), "only in the log", 0)
	}
	must(t, os.CopyFS(copyDir, os.DirFS(originDir)))
	copied, exported := filepath.Join(copyDir, "member/snap/db"), filepath.Join(cloneDir, "member/snap/db")
	if bytes.Contains(get(os.ReadFile(copied)), []byte("/late/999")) {
		t.Fatal("the database has the last write already, so the log is not tested")
	}

	must(t, os.MkdirAll(filepath.Dir(exported), 0o700))
	database := get(Open(ctx, copied, filepath.Join(copyDir, "member/wal")))
	must(t, errors.Join(database.Export(ctx, exported), database.Close()))
	if bytes.Contains(get(os.ReadFile(exported)), []byte("bygone")) {
		t.Error("an earlier value is still in the file")
	}
	clone, all := startEtcd(t, cloneDir), &pb.RangeRequest{Key: []byte("/"), RangeEnd: []byte("0")}
	want, got := get(origin.Range(ctx, all)), get(clone.Range(ctx, all))
	if got.Header.Revision != want.Header.Revision {
		t.Errorf("the revision is %d, want %d", got.Header.Revision, want.Header.Revision)
	}
	if got.Header, want.Header = nil, nil; !proto.Equal(got, want) {
		t.Errorf("the clone's %d keys differ from the origin's %d", got.Count, want.Count)
	}
	get(clone.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: 7}))
	if left := get(clone.Range(ctx, all)).Count; left != want.Count-1 {
		t.Errorf("the end of the lease leaves %d of %d keys", left, want.Count)
	}
}
