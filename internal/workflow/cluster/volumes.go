package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/store"
)

// volumesOn describes the volumes of a node. It reads the node's folder, and so works while the node is down.
func (c *Cluster) volumesOn(node string) ([]string, error) {
	records, err := store.List(c.Folder.Node(node).Path(nodefs.StateDir))
	var mounts []spec.Mount
	if c.Spec != nil {
		if own, err := c.Spec.Node(node); err == nil {
			mounts = c.Spec.Effective(*own).Mounts
		}
	}
	var volumes []string
	for _, record := range records {
		description := fmt.Sprintf("%s on %s", record.Title(), node)
		if mount, found := mountOf(mounts, &record); found {
			description += fmt.Sprintf(" (its data stays in %s)", mount.HostPath)
		} else if outlastsNode(&record) {
			description += " (its data stays, since raftup did not make it)"
		}
		volumes = append(volumes, description)
	}
	return volumes, err
}

// storedVolumes describes the volumes of all nodes, as far as they can be read.
func (c *Cluster) storedVolumes() []string {
	nodes, _ := os.ReadDir(c.Folder.NodesDir())
	var volumes []string
	for _, node := range nodes {
		found, err := c.volumesOn(node.Name())
		if err != nil {
			found = append(found, fmt.Sprintf("others on %s, whose records cannot be read: %v", node.Name(), err))
		}
		volumes = append(volumes, found...)
	}
	return volumes
}

// mountOf returns the innermost of the mounts that holds a volume's data.
func mountOf(mounts []spec.Mount, record *store.Record) (innermost spec.Mount, found bool) {
	path := record.Path
	if record.Place != nil {
		path = record.Place.Path
	}
	for _, mount := range mounts {
		if place.Within(mount.NodePath, path) && len(mount.NodePath) > len(innermost.NodePath) {
			innermost, found = mount, true
		}
	}
	return innermost, found
}

// MachineVolumes names the volumes on an enrolled machine. It asks the API, since the machine may be dead.
func (c *Cluster) MachineVolumes(ctx context.Context, name string) (volumes []string, err error) {
	all, err := c.hostVolumes(ctx)
	for _, hv := range all {
		if hv.Status.NodeName == name {
			volumes = append(volumes, hv.Namespace+"/"+hv.Name)
		}
	}
	return volumes, err
}

func (c *Cluster) hostVolumes(ctx context.Context) ([]raftupv1.HostVolume, error) {
	api, err := APIClient(c.Folder)
	if err != nil {
		return nil, err
	}
	data, err := api.Discovery().RESTClient().Get().AbsPath("/apis", raftupv1.GroupVersion.String(), "hostvolumes").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil // The cluster has no operator.
	} else if err != nil {
		return nil, err
	}
	var list raftupv1.HostVolumeList
	err = json.Unmarshal(data, &list)
	return list.Items, err
}
