package keeper

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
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
			Namespace: k.hub, Key: key, Port: cluster.TunnelPort, Source: cluster.Network.Gateway(), MTU: spec.PodMTU, Token: tunnel.HubToken(cluster),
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

// visitMachines tells each machine its site's peers, and notes in its Host whether it answered.
func (k *keeper) visitMachines(ctx context.Context) error {
	for {
		var again <-chan time.Time
		if machines := k.cluster().Enrolled(); len(machines) > 0 {
			if err := k.visitAll(ctx, machines); err != nil {
				return err
			}
			again = time.After(visitInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.visit:
		case <-again:
		}
	}
}

func (k *keeper) visitAll(ctx context.Context, machines []spec.Machine) error {
	hosts, err := k.hostsClient()
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	for _, machine := range machines {
		group.Go(func() {
			status := raftupv1.HostStatus{Tunnel: raftupv1.TunnelConnected}
			if _, err := callMachine(ctx, k, machine.Name, agentapi.SyncSite, tunnel.SitePeers(k.cluster(), machine)); err != nil {
				status.Tunnel = raftupv1.TunnelDisconnected
			} else if slices.Contains(k.revoked().Unnamed(), machine.Name) {
				k.replaceUnnamed(ctx, machine.Name)
			}
			patch, _ := json.Marshal(struct {
				Status raftupv1.HostStatus `json:"status"`
			}{status})
			ctx, cancel := context.WithTimeout(ctx, machinePatience)
			defer cancel()
			// The API server may be down or the Host deleted. The next visit tries again.
			_, _ = hosts.Patch(ctx, machine.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		})
	}
	group.Wait()
	return nil
}

// replaceUnnamed fails for as long as the machine runs an agent without that call. The next visit tries again.
func (k *keeper) replaceUnnamed(ctx context.Context, name string) {
	if _, err := callMachine(ctx, k, name, agentapi.ReplaceUnnamed, rpc.Nothing{}); err == nil {
		// What cannot be stored now is left to the service of the revocations.
		_ = k.changeRevocations(func(list revocation.List) revocation.List { return list.WithNamed(name) })
	}
}

func (k *keeper) newHostsClient() (dynamic.ResourceInterface, error) {
	api, err := k.restConfig(identity.Keeper)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	return client.Resource(raftupv1.GroupVersion.WithResource("hosts")), nil
}
