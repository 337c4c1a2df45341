package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/containerd/v2/core/snapshots/storage"
	"github.com/containerd/errdefs"

	"raftup.dev/raftup/internal/state/spec"
)

// findLayers returns the folders of the image layers that are wholly unpacked.
// containerd never writes to such a folder again, and never reuses its name.
func findLayers(ctx context.Context, clusterDir string, cluster *spec.Cluster, scratchDir string) (map[string]bool, error) {
	layers := map[string]bool{}
	for _, node := range cluster.Nodes {
		root := path.Join(nodesDir, node.Name)
		ids, err := committed(ctx, filepath.Join(clusterDir, root), scratchDir)
		if err != nil {
			return nil, fmt.Errorf("read the image layers of %s: %w", node.Name, err)
		}
		for _, id := range ids {
			layers[path.Join(root, layersDir, id)] = true
		}
	}
	return layers, nil
}

// committed reads a copy of the snapshotter's database, since containerd locks its own.
func committed(ctx context.Context, nodeDir, scratchDir string) (ids []string, err error) {
	root, err := os.OpenRoot(nodeDir)
	var data []byte
	if err == nil {
		defer root.Close()
		data, err = root.ReadFile(path.Join(".", snapshotterDir, "metadata.db"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // The node has never had an image.
	} else if err != nil {
		return nil, err
	}
	copied := filepath.Join(scratchDir, "layers.db")
	defer func() { err = errors.Join(err, os.Remove(copied)) }()
	if err := os.WriteFile(copied, data, 0o600); err != nil {
		return nil, err
	}
	database, err := storage.NewMetaStore(copied)
	if err != nil {
		return nil, err
	}
	defer database.Close()
	err = database.WithTransaction(ctx, false, func(ctx context.Context) error {
		return storage.WalkInfo(ctx, func(ctx context.Context, info snapshots.Info) error {
			if info.Kind != snapshots.KindCommitted {
				return nil
			}
			id, _, _, err := storage.GetInfo(ctx, info.Name)
			ids = append(ids, id)
			return err
		})
	})
	if errdefs.IsNotFound(err) {
		return nil, nil // The database is empty.
	}
	return ids, err
}
