package snapshot

import (
	"context"
	"fmt"
	"path"
	"path/filepath"

	"raftup.dev/raftup/internal/state/layerfs"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// findLayers returns the folders of the image layers that are wholly unpacked.
// containerd never writes to such a folder again, and never reuses its name.
func findLayers(ctx context.Context, clusterDir string, cluster *spec.Cluster) (map[string]bool, error) {
	layers := map[string]bool{}
	for _, node := range cluster.Nodes {
		root := path.Join(nodesDir, node.Name)
		found, err := layerfs.List(ctx, nodefs.Root(filepath.Join(clusterDir, root)))
		if err != nil {
			return nil, fmt.Errorf("read the image layers of %s: %w", node.Name, err)
		}
		for _, id := range found.Unpacked {
			layers[path.Join(root, layersDir, id)] = true
		}
	}
	return layers, nil
}
