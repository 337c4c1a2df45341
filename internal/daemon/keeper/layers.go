package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path"
	"slices"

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
	var made []string
	for _, layer := range wanted {
		source, name := path.Split(layer.Folder)
		if slices.ContainsFunc(present, func(other image.Layer) bool { return other.ID == layer.ID }) || path.Dir(path.Clean(source)) != layerfs.Dir {
			continue
		}
		target := path.Join(nodefs.ScrapDir, rand.Text())
		made = append(made, to.Path(target))
		if err = os.MkdirAll(to.Path(target), 0o700); err == nil {
			err = filetree.Duplicate(ctx, from.Path(source), name, to.Path(target))
		}
		if err != nil {
			for _, folder := range made {
				err = errors.Join(err, disk.RemoveTree(folder))
			}
			return nil, err
		}
		layer.Folder = path.Join(target, name)
		offers = append(offers, layer)
	}
	return offers, nil
}

func (k *keeper) layersOf(ctx context.Context, sandbox string, images []digest.Digest) ([]image.Layer, error) {
	node, err := k.cluster().Node(sandbox)
	if err != nil {
		return nil, err
	}
	return reach.Call(ctx, k.reach, reach.AgentPatience, *node, agentapi.ListLayers, images)
}
