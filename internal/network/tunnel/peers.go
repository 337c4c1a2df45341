package tunnel

import (
	"net/netip"

	"raftup.dev/raftup/internal/state/spec"
)

// overhead is the IPv4, UDP and WireGuard headers.
const overhead = 20 + 8 + 32

// MTUFor returns the tunnel's MTU on a path of the given one. WireGuard pads
// packets to 16 bytes, up to the MTU of the sender's interface, which in the hub is the pods'.
func MTUFor(path int) int {
	if path >= spec.PodMTU+overhead {
		return spec.PodMTU
	}
	return (path - overhead) &^ 15
}

// MachinePeers lists the hub's peers.
func MachinePeers(cluster *spec.Cluster) []spec.Peer {
	var peers []spec.Peer
	for _, machine := range cluster.Enrolled() {
		peers = append(peers, peerOf(machine, machine.MTU))
	}
	return peers
}

// PeersOf lists the machines that one talks to directly: its site's, and every control plane.
// Without a keeper, a worker reaches the rest through the relay, since WireGuard gives a range to one peer only.
func PeersOf(cluster *spec.Cluster, own spec.Machine, relay string) []spec.Peer {
	var peers []spec.Peer
	for _, other := range cluster.Enrolled() {
		direct := own.Site != "" && other.Site == own.Site || own.Role == spec.ControlPlane || other.Role == spec.ControlPlane
		if !direct || other.Name == own.Name {
			continue
		}
		peer := peerOf(other, min(own.MTU, other.MTU))
		if cluster.Detached && other.Name == relay && own.Role != spec.ControlPlane {
			peer.Ranges = append(peer.Ranges, cluster.Network.Nodes, cluster.Network.Pods)
		}
		peers = append(peers, peer)
	}
	return peers
}

func peerOf(machine spec.Machine, mtu int) spec.Peer {
	return spec.Peer{
		Key:      machine.TunnelKey,
		Endpoint: netip.AddrPortFrom(machine.LANAddress, spec.TunnelPort),
		Ranges:   []netip.Prefix{single(machine.Address), machine.PodRange},
		MTU:      mtu,
	}
}
