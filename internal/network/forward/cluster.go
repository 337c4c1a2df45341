package forward

import (
	"net/netip"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// PushRegistry is where a cluster's own registry listens. That is on the hub's loopback, which no node reaches.
func PushRegistry() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), nodefs.RegistryPort)
}

// AnyControlPlane, in a rule's target, leaves it to the keeper to choose one that is up.
func AnyControlPlane() netip.Addr { return netip.IPv4Unspecified() }

// RulesOf lists what the keeper listens on for a cluster: first the API, then its own registry, and the published ports.
func RulesOf(cluster *spec.Cluster) []Rule {
	rules := []Rule{{
		Protocol: spec.TCP,
		Listen:   netip.AddrPortFrom(cluster.API.Address, cluster.API.Port),
		Target:   netip.AddrPortFrom(AnyControlPlane(), nodefs.APIPort),
	}}
	if cluster.RegistryPort != 0 {
		rules = append(rules, Rule{Protocol: spec.TCP, Listen: netip.AddrPortFrom(PushRegistry().Addr(), cluster.RegistryPort), Target: PushRegistry()})
	}
	for _, port := range cluster.Ports {
		target := AnyControlPlane()
		if node, err := cluster.Node(port.Node); err == nil {
			target = node.Address
		}
		rules = append(rules, Rule{
			Protocol: port.Protocol,
			Listen:   netip.AddrPortFrom(port.Address, port.HostPort),
			Target:   netip.AddrPortFrom(target, port.NodePort),
		})
	}
	return rules
}
