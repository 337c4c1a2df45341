package spec

import (
	"cmp"
	"encoding/binary"
	"net/netip"
)

// Sizes of the ranges that create chooses, as prefix lengths.
const (
	NodeRangeBits    = 23
	PodRangeBits     = 16
	ServiceRangeBits = 20
	// NodePodRangeBits gives each node room for the kubelet's 110 pods.
	NodePodRangeBits = 25
)

const (
	// PodMTU leaves room for a WireGuard header, since running pods keep their MTU.
	PodMTU = 1380
	// DefaultDomain is the cluster's DNS domain unless another is given.
	DefaultDomain = "cluster.local"
	// HostName is the name under which pods reach the host's opened ports.
	HostName = "host.raftup.internal"
)

// Network holds a cluster's address ranges. None of them is routed on the host.
type Network struct {
	Nodes    netip.Prefix `json:"nodes,omitzero"`
	Pods     netip.Prefix `json:"pods,omitzero"`
	Services netip.Prefix `json:"services,omitzero"`
	Domain   string       `json:"domain"`
	// DNSSearch is added to the nodes' resolv.conf in place of the host's search list.
	DNSSearch []string `json:"dnsSearch,omitempty"`
	// NoHostSearch leaves out the host's search list, even if DNSSearch is empty.
	NoHostSearch bool `json:"noHostSearch,omitempty"`
	// NodePodBits is the prefix length of each node's pod range, or 0 for NodePodRangeBits.
	NodePodBits int `json:"nodePodBits,omitempty"`
	// CustomCNI leaves the pod network to a plugin that the user brings.
	CustomCNI bool `json:"customCNI,omitempty"`
}

func (n Network) nodePodBits() int { return cmp.Or(n.NodePodBits, NodePodRangeBits) }

// Gateway is the bridge's address: the nodes' router, resolver and registry.
func (n Network) Gateway() netip.Addr { return Nth(n.Nodes, 1) }

// Host is the address of HostName.
func (n Network) Host() netip.Addr { return Nth(n.Nodes, 254) }

// APIService is the address of the kubernetes Service.
func (n Network) APIService() netip.Addr { return Nth(n.Services, 1) }

// DNSService is the address of the kube-dns Service.
func (n Network) DNSService() netip.Addr { return Nth(n.Services, 10) }

// Nth returns the address at an offset from the start of an IPv4 range.
func Nth(prefix netip.Prefix, offset int) netip.Addr {
	address := prefix.Masked().Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(offset))
	return netip.AddrFrom4(address)
}
