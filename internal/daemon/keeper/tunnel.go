package keeper

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	visitInterval   = 10 * time.Second
	machinePatience = 5 * time.Second
)

func (k *keeper) openTunnel(context.Context) error {
	k.applying.Lock()
	defer k.applying.Unlock()
	return k.applyTunnel(k.cluster())
}

// applyTunnel listens for WireGuard only while the cluster has machines.
func (k *keeper) applyTunnel(cluster *spec.Cluster) error {
	if len(cluster.Machines) == 0 {
		if k.tunnel != nil {
			k.tunnel.Close()
			k.tunnel = nil
		}
		// An earlier keeper may have left it.
		return k.hub.Do(tunnel.RemoveInterface)
	}
	if k.tunnel == nil {
		key, err := tunnel.EnsureKey(k.folder.TunnelKey())
		if err != nil {
			return err
		}
		if err := k.hub.Do(tunnel.SetUpHub); err != nil {
			return err
		}
		if k.tunnel, err = tunnel.Open(tunnel.Config{
			Namespace: k.hub, Key: key, Port: cmp.Or(cluster.TunnelPort, spec.TunnelPort), Source: cluster.Network.Gateway(), MTU: spec.PodMTU, Token: tunnel.HubToken(cluster),
		}); err != nil {
			return err
		}
	}
	return k.tunnel.SetPeers(tunnel.MachinePeers(cluster))
}

func (k *keeper) checkMachine(ctx context.Context, name string) error {
	defer wake(k.visit)
	sent := make([]byte, 32<<10)
	echoed, err := callMachine(ctx, k, name, agentapi.Echo, sent)
	if err == nil && !bytes.Equal(sent, echoed) {
		err = errors.New("its agent's answer is damaged")
	}
	return err
}

func (k *keeper) readLog(ctx context.Context, request agentapi.LogRequest) (process.Piece, error) {
	return callMachineWithin(ctx, time.Minute, k, request.Node, agentapi.ReadLog, request)
}

func callMachine[Request, Reply any](ctx context.Context, k *keeper, name string, method rpc.Method[Request, Reply], request Request) (Reply, error) {
	return callMachineWithin(ctx, machinePatience, k, name, method, request)
}

func callMachineWithin[Request, Reply any](
	ctx context.Context, limit time.Duration, k *keeper, name string, method rpc.Method[Request, Reply], request Request,
) (reply Reply, err error) {
	machine := k.cluster().Machine(name)
	if machine == nil {
		return reply, fmt.Errorf("no machine is named %q", name)
	}
	agent, err := k.agent(machine.Node)
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return method.Call(ctx, agent, request)
}
