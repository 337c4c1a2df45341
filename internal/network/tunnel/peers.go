package tunnel

import (
	"net/netip"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/state/spec"
)

// The calls that the keeper makes to a machine's agent.
var (
	// SyncSite replaces the machine's peers other than the hub.
	SyncSite = rpc.Method[[]Peer, rpc.Nothing]{Path: "/v1/tunnel/site"}
	// Echo returns what it is sent.
	Echo = rpc.Method[[]byte, []byte]{Path: "/v1/tunnel/echo"}
	// CheckDNS fails unless the kube-dns Service answers on the machine.
	CheckDNS = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/check-dns"}
)

// Settings is a machine's end of the tunnel, as its agent is told.
type Settings struct {
	Hub Peer `json:"hub"`
	// KeepFirewall leaves it to the administrator to let the cluster's traffic through.
	KeepFirewall bool `json:"keepFirewall,omitempty"`
}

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

// HubPeer is the hub as a machine sees it: the way to the whole cluster.
func HubPeer(network spec.Network, key string, endpoint netip.AddrPort, mtu int) Peer {
	return Peer{Key: key, Endpoint: endpoint, Ranges: []netip.Prefix{network.Nodes, network.Pods, network.Services}, MTU: mtu}
}

// MachinePeers lists the hub's peers.
func MachinePeers(cluster *spec.Cluster) []Peer {
	var peers []Peer
	for _, machine := range cluster.Enrolled() {
		peers = append(peers, peerOf(machine, machine.MTU))
	}
	return peers
}

// SitePeers lists the machines that one talks to directly.
func SitePeers(cluster *spec.Cluster, own spec.Machine) []Peer {
	var peers []Peer
	for _, other := range cluster.Enrolled() {
		if own.Site != "" && other.Site == own.Site && other.Name != own.Name {
			peers = append(peers, peerOf(other, min(own.MTU, other.MTU)))
		}
	}
	return peers
}

func peerOf(machine spec.Machine, mtu int) Peer {
	return Peer{
		Key:      machine.TunnelKey,
		Endpoint: netip.AddrPortFrom(machine.LANAddress, spec.TunnelPort),
		Ranges:   []netip.Prefix{single(machine.Address), machine.PodRange},
		MTU:      mtu,
	}
}
