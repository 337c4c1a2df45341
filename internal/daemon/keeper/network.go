package keeper

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/gateway"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// openHub returns the cluster's network namespace. A mount in the cluster's own
// mount namespace keeps it alive through a crash of the keeper, and no longer than init.
func openHub(folder home.Cluster, cluster *spec.Cluster) (*netns.Namespace, error) {
	path := filepath.Join(folder.RunDir(), "netns")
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
	return hub, bridge.Setup(hub, cluster.Network, cluster.ControlPlane().Address)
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
	return gateway.Run(ctx, k.hub, gateway.Config{Network: k.cluster().Network, HostPorts: k.cluster().HostPorts})
}
