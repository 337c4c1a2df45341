package images

import (
	"context"
	"sync"
	"time"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// probePatience is how long the first sandbox may take to show that it works.
const probePatience = 5 * time.Second

// sharing has the first sandbox unpack new layers, and the others take its files.
type sharing struct {
	folder   home.Cluster
	cluster  *spec.Cluster
	first    string
	works    func() bool
	unpacked chan struct{}
}

// newSharing takes the nodes with the sandboxes first.
func newSharing(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, nodes []nodeImages) sharing {
	s := sharing{folder: folder, cluster: cluster, unpacked: make(chan struct{})}
	if len(nodes) > 0 {
		s.first = nodes[0].node
	}
	// The others must not wait for one whose agent or containerd is down.
	s.works = sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		_, err := keeperapi.ListContainers.Call(ctx, keeperapi.Connect(folder), s.first)
		return err == nil
	})
	return s
}

func (s sharing) sync(ctx context.Context, node string, request agentapi.ImageSync) nodeImages {
	if node == s.first {
		defer close(s.unpacked)
	} else if s.cluster.Machine(node) == nil && len(request.Check) > 0 && s.works() {
		select {
		case <-s.unpacked:
		case <-ctx.Done():
		}
		// Without offers, the node unpacks for itself, and reports what stands in the way of that.
		request.Offers, _ = keeperapi.ShareLayers.Call(ctx, keeperapi.Connect(s.folder), keeperapi.LayerShare{From: s.first, To: node, Images: request.Check})
	}
	return syncNode(ctx, s.folder, s.cluster, node, request)
}
