package keeper

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/gateway"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// openHub returns the cluster's network namespace. A mount in the cluster's own
// mount namespace keeps it alive through a crash of the keeper, and no longer than init.
func openHub(folder home.Cluster, cluster *spec.Cluster) (*netns.Namespace, error) {
	path := folder.Hub()
	var info unix.Statfs_t
	if unix.Statfs(path, &info) != nil || info.Type != unix.NSFS_MAGIC {
		if err := mountNewNamespace(path); err != nil {
			return nil, fmt.Errorf("make the cluster's network namespace: %w", err)
		}
	}
	hub, err := netns.Open(path)
	if err != nil {
		return nil, err
	}
	return hub, bridge.Setup(hub, cluster.Network, firstSandbox(cluster))
}

func mountNewNamespace(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	fresh, err := netns.New()
	if err != nil {
		return err
	}
	defer fresh.Close()
	return unix.Mount(fmt.Sprint("/proc/self/fd/", fresh.FD()), path, "", unix.MS_BIND, "")
}

func (k *keeper) runGateway(ctx context.Context) error {
	return gateway.Run(ctx, k.hub, k.cluster().Network, k.names())
}

func (k *keeper) names() resolver.Config {
	return resolver.OfHost(func(name string) netip.Addr {
		node, _ := k.cluster().Member(name) // Another name has no address.
		return node.Address
	})
}

// openHostPorts also opens the APIs that clusters in this state folder offer to pods.
func (k *keeper) openHostPorts(cluster *spec.Cluster) error {
	var apis []spec.API
	if cluster.API.Internal {
		apis = append(apis, cluster.API)
	}
	folders, _ := k.folder.Home.Clusters() // What cannot be read stays closed.
	for _, folder := range folders {
		if other, err := folder.Load(); err == nil && other.ID != cluster.ID && other.Complete && other.API.Internal {
			apis = append(apis, other.API)
		}
	}
	return k.hostPorts.Open(cluster.HostPorts, apis)
}
