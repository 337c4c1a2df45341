package keeper

import (
	"context"
	"fmt"
	"net/http"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/protocol/keeperapi"
)

func (k *keeper) serveControl(ctx context.Context) error {
	mux := http.NewServeMux()
	k.steward.Handle(mux)
	keeperapi.RevokeSandbox.HandleOrder(mux, k.revokeSandbox)
	keeperapi.AwaitNodes.Handle(mux, k.awaitNodes)
	keeperapi.CheckDNS.HandleOrder(mux, k.checkDNS)
	keeperapi.ShareLayers.Handle(mux, k.shareLayers)
	keeperapi.Remount.HandleOrder(mux, k.remount)
	keeperapi.OpenHostPorts.HandleOrder(mux, func(context.Context, rpc.Nothing) error { return k.openHostPorts(k.cluster()) })
	keeperapi.BeginPause.HandleOrder(mux, k.beginPause)
	k.handleFreezes(mux)
	return keeperapi.Serve(ctx, k.folder, mux)
}

func (k *keeper) checkDNS(ctx context.Context, name string) error {
	cluster := k.cluster()
	node, err := cluster.Node(name)
	if err != nil {
		return err
	}
	init, err := k.folder.Sandbox(node.Name).Open()
	if err != nil {
		return err
	}
	defer init.Close()
	network, err := netns.Open(fmt.Sprintf("/proc/%d/ns/net", init.PID))
	if err != nil {
		return err
	}
	defer network.Close()
	return resolver.CheckClusterDNS(ctx, network, cluster.Network)
}
