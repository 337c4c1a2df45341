package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/spec"
)

// AddHostPorts lets pods reach further ports of the host's loopback.
func (c *Cluster) AddHostPorts(ctx context.Context, ports []uint16) error {
	return c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.HostPorts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(cluster.HostPorts, ports))))
		return cluster.Validate()
	})
}

// RemoveHostPorts closes such ports and their connections. If one is not open, nothing changes.
func (c *Cluster) RemoveHostPorts(ctx context.Context, ports []uint16) error {
	return c.update(ctx, func(cluster *spec.Cluster) error {
		for _, port := range ports {
			if !slices.Contains(c.Spec.HostPorts, port) {
				return fmt.Errorf("the pods of cluster %q have no way to the host's port %d: the open ones are %v", cluster.Name, port, c.Spec.HostPorts)
			}
		}
		cluster.HostPorts = slices.DeleteFunc(cluster.HostPorts, func(port uint16) bool { return slices.Contains(ports, port) })
		return nil
	})
}

// OpenAPIToPods lets the pods of every cluster in this state folder reach this one's API, from now on.
func (c *Cluster) OpenAPIToPods(ctx context.Context) error {
	if err := c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.API.Internal = true
		return nil
	}); err != nil {
		return err
	}
	c.tellNeighbours(ctx)
	return nil
}

// tellNeighbours has the other running clusters look again at whose API is open to their pods.
func (c *Cluster) tellNeighbours(ctx context.Context) {
	folders, _ := c.Folder.Home.Clusters() // This one's description has just been written there.
	for _, folder := range folders {
		if folder.Name == c.Folder.Name || folder.RequireRunning() != nil || folder.Detached() {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		if _, err := keeperapi.OpenHostPorts.Call(ctx, keeperapi.Connect(folder), rpc.Nothing{}); err != nil {
			c.report.Warnf("cluster %q has not learnt whether its pods may reach this one's API: %v", folder.Name, err)
		}
		cancel()
	}
}
