package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const rootVariable = "RAFTUP_TEST_SANDBOX_ROOT"

// TestMain stands in for a sandbox's init, through whose root etcd is reached.
func TestMain(m *testing.M) {
	if root := os.Getenv(rootVariable); root == "" {
		m.Run()
	} else if err := errors.Join(process.Claim(), syscall.Chroot(root)); err == nil {
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// database ends with its hash, as etcd's snapshots do.
func database() []byte {
	content := []byte(strings.Repeat("objects ", 20_000))
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

type etcd struct {
	etcdserverpb.UnimplementedMaintenanceServer
	snapshot []byte
}

func (e *etcd) Snapshot(_ *etcdserverpb.SnapshotRequest, stream etcdserverpb.Maintenance_SnapshotServer) (err error) {
	for piece := range slices.Chunk(e.snapshot, 32<<10) {
		err = errors.Join(err, stream.Send(&etcdserverpb.SnapshotResponse{Blob: piece}))
	}
	return err
}

// newCluster returns one with a machine, whose etcd gives that snapshot.
func newCluster(t *testing.T, snapshot []byte) home.Cluster {
	folder := home.Home(t.TempDir()).Cluster("rack")
	must(t, folder.Save(&spec.Cluster{Name: "rack", ID: "id", Nodes: []spec.Node{{Name: "control-plane", Role: spec.ControlPlane}}}))
	must(t, folder.SaveHosts(home.Hosts{Machines: []spec.Machine{{Node: spec.Node{Name: "gpu-01"}, LANAddress: netip.MustParseAddr("192.0.2.1")}}}))
	for _, path := range []string{filepath.Join(folder.AuthorityDir(), "ca.crt"), folder.TunnelKey(), folder.Kubeconfig()} {
		must(t, disk.WriteFile(path, []byte("content"), 0o600))
	}

	root, record := t.TempDir(), folder.Sandbox("control-plane")
	must(t, errors.Join(os.MkdirAll(root+nodefs.PrivateRunDir, 0o700), os.MkdirAll(record.RunDir, 0o700), os.MkdirAll(filepath.Dir(record.LogFile), 0o700)))
	init := exec.Command("/proc/self/exe")
	init.Env = []string{rootVariable + "=" + root}
	input, err := init.StdinPipe()
	must(t, errors.Join(err, record.Start(init)))
	t.Cleanup(func() { must(t, errors.Join(input.Close(), init.Wait())) })
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.New("the stand-in for init has not changed its root, which only root may do"))
	defer cancel()
	inside := fmt.Sprintf("/proc/%d/root", init.Process.Pid)
	must(t, service.Await(ctx, func(context.Context) bool { path, _ := os.Readlink(inside); return path == root }))

	listener, err := net.Listen("unix", inside+nodefs.EtcdSocket)
	must(t, err)
	server := grpc.NewServer()
	etcdserverpb.RegisterMaintenanceServer(server, &etcd{snapshot: snapshot})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return folder
}
