package keeper

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/layerfs"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
)

// shareLayers is the keeper's work, since only it sees both sandboxes' folders within one mount.
func (k *keeper) shareLayers(ctx context.Context, share keeperapi.LayerShare) (offers []image.Layer, err error) {
	wanted, wantedErr := k.layersOf(ctx, share.From, share.Images)
	present, err := k.layersOf(ctx, share.To, nil)
	if err := errors.Join(wantedErr, err); err != nil {
		return nil, err
	}
	from, to := k.folder.Node(share.From), k.folder.Node(share.To)
	if err := errors.Join(requireWithin(from, layerfs.Dir), requireWithin(to, nodefs.SnapshotterDir)); err != nil {
		return nil, err
	}
	// Loads take turns, so what is there is from one that was cut short.
	if err := disk.RemoveTree(to.Path(nodefs.OffersDir)); err != nil {
		return nil, err
	}
	for i, layer := range wanted {
		source, name := path.Split(layer.Folder)
		if slices.ContainsFunc(present, func(other image.Layer) bool { return other.ID == layer.ID }) || path.Dir(path.Clean(source)) != layerfs.Dir {
			continue
		}
		target := path.Join(nodefs.OffersDir, strconv.Itoa(i))
		if err = errors.Join(requireWithin(from, source), os.MkdirAll(to.Path(target), 0o700)); err == nil {
			err = filetree.Duplicate(ctx, from.Path(source), name, to.Path(target))
		}
		if err != nil {
			return nil, errors.Join(err, disk.RemoveTree(to.Path(nodefs.OffersDir)))
		}
		layer.Folder = path.Join(target, name)
		offers = append(offers, layer)
	}
	return offers, nil
}

// requireWithin fails if a link on the way, which is right inside the node, would lead the keeper onto the host.
func requireWithin(node nodefs.Root, dir string) error {
	root, err := os.OpenRoot(string(node))
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = root.Stat(path.Join(".", dir))
	return err
}

func (k *keeper) layersOf(ctx context.Context, sandbox string, images []digest.Digest) ([]image.Layer, error) {
	node, err := k.cluster().Node(sandbox)
	if err != nil {
		return nil, err
	}
	return reach.Call(ctx, k.reach, reach.AgentPatience, *node, agentapi.ListLayers, images)
}
