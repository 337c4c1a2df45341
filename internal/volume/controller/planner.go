package controller

import (
	"context"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume/placement"
)

// placedIndex spares each placement a walk through all the volumes that are still waiting.
const placedIndex = "placed"

func indexPlaced(object client.Object) []string {
	return []string{strconv.FormatBool(object.(*v1.HostVolume).Status.NodeName != "")}
}

// planner remembers placements that the cache does not show yet, so that no space is promised twice.
type planner struct {
	mutex  sync.Mutex
	chosen map[types.UID]*v1.HostVolume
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
	if chosen := p.chosen[hv.UID]; chosen != nil && chosen.Generation == hv.Generation {
		return chosen.Status.NodeName, nil, nil
	}
	delete(p.chosen, hv.UID)
	cluster, err := p.load(ctx, cache)
	if err != nil {
		return "", nil, err
	}
	if node, refusal = cluster.Choose(&hv.Spec); refusal == nil {
		p.chosen[hv.UID] = hv.DeepCopy()
		p.chosen[hv.UID].Status.NodeName = node
	}
	return node, refusal, nil
}

func (p *planner) load(ctx context.Context, cache client.Reader) (*placement.Cluster, error) {
	var nodes corev1.NodeList
	if err := cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var volumes v1.HostVolumeList
	if err := cache.List(ctx, &volumes, client.MatchingFields{placedIndex: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range volumes.Items {
		delete(p.chosen, volumes.Items[i].UID)
	}
	for uid, chosen := range p.chosen {
		current, err := find[v1.HostVolume](ctx, cache, chosen.Namespace, chosen.Name)
		switch {
		case err != nil:
			return nil, err
		case current == nil || current.UID != uid:
			delete(p.chosen, uid)
		default:
			volumes.Items = append(volumes.Items, *chosen)
		}
	}
	return placement.NewCluster(nodes.Items, volumes.Items), nil
}
