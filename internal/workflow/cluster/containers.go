package cluster

import (
	"context"
	"fmt"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
)

// Containers asks a node's containerd, through the keeper and the node's agent.
func Containers(ctx context.Context, folder home.Cluster, node string) ([]agentapi.Container, error) {
	cluster, err := folder.Load()
	if err != nil {
		return nil, err
	}
	if _, err := cluster.Member(node); err != nil {
		return nil, err
	}
	if err := folder.RequireRunning(); err != nil {
		return nil, err
	}
	containers, err := keeperapi.ListContainers.Call(ctx, keeperapi.Connect(folder), node)
	if err != nil {
		return nil, fmt.Errorf("%s does not list its containers: see `raftup status --name %s`: %w", node, folder.Name, err)
	}
	return containers, nil
}
