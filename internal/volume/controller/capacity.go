package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/placement"
)

// capacityBits is how many leading bits of a node's room are published, so that small changes cause no write.
const capacityBits = 7

func capacityLabels() map[string]string {
	return map[string]string{"csi.storage.k8s.io/drivername": volume.Driver}
}

// reconcileCapacity publishes the room that each class has on each node. That
// keeps the scheduler from picking a node that lacks the space, plugin or pool.
func (c *controllers) reconcileCapacity(ctx context.Context, _ client.ObjectKey) (time.Duration, error) {
	cluster, err := c.planner.cluster(ctx, c.cache)
	if err != nil {
		return 0, err
	}
	var classes storagev1.StorageClassList
	var published storagev1.CSIStorageCapacityList
	if err := errors.Join(c.cache.List(ctx, &classes), c.cache.List(ctx, &published, client.InNamespace(metav1.NamespaceSystem))); err != nil {
		return 0, err
	}
	wanted := capacities(cluster, classes.Items)
	for i := range published.Items {
		current := &published.Items[i]
		if next, found := wanted[current.Name]; !found {
			err = errors.Join(err, c.remove(ctx, current))
		} else if volume.Bytes(next.Capacity) != volume.Bytes(current.Capacity) {
			err = errors.Join(err, c.update(ctx, current, func() { current.Capacity = next.Capacity }))
		}
		delete(wanted, current.Name)
	}
	for _, missing := range wanted {
		err = errors.Join(err, c.api.Create(ctx, missing))
	}
	return 0, err
}

func capacities(cluster *placement.Cluster, classes []storagev1.StorageClass) map[string]*storagev1.CSIStorageCapacity {
	wanted := map[string]*storagev1.CSIStorageCapacity{}
	for _, class := range classes {
		spec, err := classSpec(&class)
		if class.Provisioner != volume.Driver || err != nil || volume.IsShared(spec) {
			continue
		}
		for _, node := range cluster.Nodes() {
			if cluster.Suits(spec, &node) != nil {
				continue
			}
			room := cluster.Room(spec, node.Name)
			dropped := max(0, bits.Len64(uint64(room))-capacityBits)
			name := fmt.Sprintf("raftup-%.10x", sha256.Sum256([]byte(class.Name+"/"+node.Name)))
			wanted[name] = &storagev1.CSIStorageCapacity{
				ObjectMeta:       metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, Labels: capacityLabels()},
				StorageClassName: class.Name,
				NodeTopology:     &metav1.LabelSelector{MatchLabels: map[string]string{volume.NodeLabel: node.Name}},
				Capacity:         volume.Quantity(room >> dropped << dropped),
			}
		}
	}
	return wanted
}
