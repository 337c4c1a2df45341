package keeper

import (
	"cmp"
	"context"

	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/spec"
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
