package controller

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume/placement"
)

// planner remembers placements that the cache does not show yet, so that no space is promised twice.
type planner struct {
	mutex  sync.Mutex
	chosen map[types.UID]string
}

// cluster returns the nodes with all that has been promised on them.
func (p *planner) cluster(ctx context.Context, cache client.Reader) (*placement.Cluster, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.load(ctx, cache)
}

// place returns a volume's node, or else why it has none.
func (p *planner) place(ctx context.Context, cache client.Reader, hv *v1.HostVolume) (node string, refusal, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if node, found := p.chosen[hv.UID]; found && (hv.Spec.NodeName == "" || hv.Spec.NodeName == node) {
		return node, nil, nil
	}
	delete(p.chosen, hv.UID)
	cluster, err := p.load(ctx, cache)
	if err != nil {
		return "", nil, err
	}
	if node, refusal = cluster.Choose(&hv.Spec); refusal == nil {
		p.chosen[hv.UID] = node
	}
	return node, refusal, nil
}

func (p *planner) load(ctx context.Context, cache client.Reader) (*placement.Cluster, error) {
	var nodes corev1.NodeList
	if err := cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var volumes v1.HostVolumeList
	if err := cache.List(ctx, &volumes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	unseen := map[types.UID]string{}
	for i := range volumes.Items {
		// Each item is a shallow copy, so its own fields can be set.
		if hv := &volumes.Items[i]; hv.Status.NodeName == "" && p.chosen[hv.UID] != "" {
			hv.Status.NodeName, unseen[hv.UID] = p.chosen[hv.UID], p.chosen[hv.UID]
		}
	}
	p.chosen = unseen
	return placement.NewCluster(nodes.Items, volumes.Items), nil
}
