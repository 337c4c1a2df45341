package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/store"
)

// volumesOn describes the volumes of a node. It reads the node's folder, and so works while the node is down.
func (c *Cluster) volumesOn(node string) ([]string, error) {
	records, err := store.List(c.Folder.Node(node).Path(nodefs.StateDir))
	var volumes []string
	for _, record := range records {
		description := fmt.Sprintf("%s/%s on %s", record.Namespace, record.Claim, node)
		if record.Registered() {
			description += " (registered: its data stays if it is in a mounted host folder)"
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

// settleClonedVolumes runs once a snapshot has been copied, before any node starts.
func (c *Cluster) settleClonedVolumes() error {
	c.warnOfOutsideStorage()
	return nil
}

// warnOfOutsideStorage names the volumes whose data a copy of the nodes' folders may not hold.
func (c *Cluster) warnOfOutsideStorage() {
	var volumes []string
	for _, node := range c.Spec.Nodes {
		records, _ := store.List(c.Folder.Node(node.Name).Path(nodefs.StateDir)) // The node reports what is unreadable.
		for _, record := range records {
			if record.Registered() && record.Block || !record.Registered() && !volume.BuiltIn(record.Plugin) {
				volumes = append(volumes, record.Namespace+"/"+record.Claim)
			}
		}
	}
	if len(volumes) > 0 {
		c.report.Warnf("these volumes are devices or come from external plugins: %s\n"+
			"Storage that they have outside their node is not copied. A clone uses the same, and deleting the volume there may erase it.", strings.Join(volumes, ", "))
	}
}

// MachineVolumes names the volumes on an enrolled machine. It asks the API, since the machine may be dead.
func (c *Cluster) MachineVolumes(ctx context.Context, name string) ([]string, error) {
	api, err := apiClient(c.Folder)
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
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, err
	}
	var volumes []string
	for _, hv := range list.Items {
		if hv.Status.NodeName == name {
			volumes = append(volumes, hv.Namespace+"/"+hv.Name)
		}
	}
	return volumes, nil
}
