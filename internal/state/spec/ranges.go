package spec

import "net/netip"

// LoadBalancerRange holds the addresses of LoadBalancer Services. It is part of
// the loopback block, so the host reaches it with no route of ours.
func LoadBalancerRange() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{127, 77, 0, 0}), 16)
}

// Contains reports whether an address lies in one of the cluster's ranges.
func (n Network) Contains(address netip.Addr) bool {
	return n.Nodes.Contains(address) || n.Pods.Contains(address) || n.Services.Contains(address)
}
