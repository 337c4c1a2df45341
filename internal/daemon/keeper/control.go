package keeper

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
)

func (k *keeper) serveControl(ctx context.Context) error {
	mux := http.NewServeMux()
	keeperapi.Apply.HandleOrder(mux, k.apply)
	keeperapi.EnforceUsers.HandleOrder(mux, k.enforceUsers)
	keeperapi.InspectMachine.Handle(mux, func(ctx context.Context, name string) (agentapi.Report, error) {
		return callMachine(ctx, k, name, agentapi.Inspect, rpc.Nothing{})
	})
	keeperapi.Slurm.Handle(mux, func(ctx context.Context, request keeperapi.MachineSlurm) (slurm.Standing, error) {
		return callMachineWithin(ctx, 3*time.Minute, k, request.Machine, agentapi.Slurm, request.Order)
	})
	keeperapi.RevokeSandbox.HandleOrder(mux, k.revokeSandbox)
	keeperapi.AwaitAddons.Handle(mux, k.awaitAddons)
	keeperapi.AwaitNodes.Handle(mux, k.awaitNodes)
	keeperapi.CheckDNS.HandleOrder(mux, k.checkDNS)
	keeperapi.CheckMachine.HandleOrder(mux, k.checkMachine)
	keeperapi.SyncImages.Handle(mux, k.syncImages)
	keeperapi.InspectDatabase.Handle(mux, k.inspectDatabase)
	keeperapi.ReadLog.Handle(mux, k.readLog)
	keeperapi.Remount.HandleOrder(mux, k.remount)
	keeperapi.ListContainers.Handle(mux, k.listContainers)
	keeperapi.OpenHostPorts.HandleOrder(mux, func(context.Context, rpc.Nothing) error { return k.openHostPorts(k.cluster()) })
	mux.HandleFunc(agentapi.VolumeFilesPattern, k.passToAgent)
	k.handlePauses(mux)
	return keeperapi.Serve(ctx, k.folder, mux)
}

func (k *keeper) checkDNS(ctx context.Context, name string) error {
	cluster := k.cluster()
	if cluster.Machine(name) != nil {
		_, err := callMachine(ctx, k, name, agentapi.CheckDNS, rpc.Nothing{})
		return err
	}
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

func (k *keeper) inspectDatabase(ctx context.Context, nothing rpc.Nothing) (agentapi.Database, error) {
	agent, err := k.agent(k.cluster().ControlPlane())
	if err != nil {
		return agentapi.Database{}, err
	}
	return agentapi.InspectDatabase.Call(ctx, agent, nothing)
}

func (k *keeper) listContainers(ctx context.Context, name string) ([]agentapi.Container, error) {
	node, err := k.cluster().Member(name)
	if err != nil {
		return nil, err
	}
	agent, err := k.agent(node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return agentapi.ListContainers.Call(ctx, agent, rpc.Nothing{})
}

// passToAgent relays a request whose path names a node.
func (k *keeper) passToAgent(w http.ResponseWriter, r *http.Request) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, fmt.Sprintf("cannot reach node %s: %v", r.PathValue("node"), err), http.StatusBadGateway)
	}
	node, nodeErr := k.cluster().Member(r.PathValue("node"))
	agent, agentErr := k.agent(node)
	target, err := url.Parse(agent.URL)
	if err := cmp.Or(nodeErr, agentErr, err); err != nil {
		fail(w, r, err)
		return
	}
	proxy := httputil.ReverseProxy{Transport: agent.Client.Transport, ErrorHandler: fail, Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(target) }}
	proxy.ServeHTTP(w, r)
}
