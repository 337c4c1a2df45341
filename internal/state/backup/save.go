package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Save fills an empty file from a cluster's sandboxes, and reads it back.
func Save(ctx context.Context, folder home.Cluster, file *os.File) error {
	cluster, err := folder.Load()
	if err != nil {
		return err
	}
	node, err := freshest(ctx, folder, cluster)
	if err != nil {
		return fmt.Errorf("get a snapshot from etcd: %w", err)
	}
	etcd, err := connect(folder, node)
	if err != nil {
		return err
	}
	defer etcd.Close()
	return Write(ctx, cluster, folder, etcd, file)
}

// Write is Save for whoever has the cluster's keys in a folder, and a connection to etcd.
func Write(ctx context.Context, cluster *spec.Cluster, folder home.Cluster, etcd *grpc.ClientConn, file *os.File) (err error) {
	manifest := Manifest{FormatVersion: formatVersion, Created: time.Now().UTC().Truncate(time.Second), Cluster: *cluster, Machines: cluster.Machines}
	if manifest.Files, err = readFiles(os.DirFS(folder.Dir)); err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	part, err := archive.Create(manifestName)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(part).Encode(manifest); err != nil {
		return err
	}
	if part, err = archive.Create(databaseName); err != nil {
		return err
	}
	if err := copyDatabase(ctx, etcd, part); err != nil {
		return fmt.Errorf("get a snapshot from etcd: %w", err)
	}
	if err := errors.Join(archive.Close(), file.Sync()); err != nil {
		return err
	}
	if _, err := Open(file); err != nil {
		return fmt.Errorf("the backup does not read back: %w", err)
	}
	return nil
}

func readFiles(folder fs.FS) (map[string][]byte, error) {
	keys, err := fs.Glob(folder, path.Join(authorityDir, "[^.]*"))
	files := map[string][]byte{}
	for _, name := range append(keys, otherFiles...) {
		if content, readErr := fs.ReadFile(folder, name); readErr == nil {
			files[name] = content
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return files, err
}

// connect goes to a sandbox's etcd itself, and so needs no daemon of this release.
func connect(folder home.Cluster, node string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:etcd", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			init, err := folder.Sandbox(node).Open()
			if err != nil {
				return nil, err
			}
			defer init.Close()
			return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/%d/root%s", init.PID, nodefs.EtcdSocket))
		}))
}

// freshest names a sandbox whose etcd has all that the quorum has. Without a quorum, it names the survivor that has most.
func freshest(ctx context.Context, folder home.Cluster, cluster *spec.Cluster) (best string, err error) {
	if !cluster.Replicated {
		return cluster.ControlPlane().Name, nil
	}
	revisionOf := func(node string, alone bool) int64 {
		if note, err := etcddir.Dir(folder.Node(node).Path(nodefs.EtcdDir)).Note(); err != nil || note.Epoch != cluster.Epoch {
			return 0
		}
		conn, err := connect(folder, node)
		if err != nil {
			return 0
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		found, _ := etcdserverpb.NewKVClient(conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("/"), Serializable: alone}) // It has none to offer.
		return found.GetHeader().GetRevision()
	}
	var highest int64
	for _, node := range cluster.WithRole(spec.ControlPlane) {
		if revision := revisionOf(node.Name, true); revision > 0 && revisionOf(node.Name, false) > 0 {
			return node.Name, nil
		} else if revision > highest {
			best, highest = node.Name, revision
		}
	}
	if best == "" {
		return "", errors.New("it answers on no sandbox: see `raftup status`")
	}
	return best, nil
}

func copyDatabase(ctx context.Context, conn *grpc.ClientConn, to io.Writer) error {
	stream, err := etcdserverpb.NewMaintenanceClient(conn).Snapshot(ctx, new(etcdserverpb.SnapshotRequest))
	for err == nil {
		var piece *etcdserverpb.SnapshotResponse
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			_, err = to.Write(piece.Blob)
			patience.Advanced(ctx)
		}
	}
	return err
}
