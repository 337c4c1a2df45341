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

// RulesOf lists what the keeper listens on for a cluster: first the API, then its own registry, and the published ports.
func RulesOf(cluster *spec.Cluster) []Rule {
	rules := []Rule{{
		Protocol: spec.TCP,
		Listen:   netip.AddrPortFrom(cluster.API.Address, cluster.API.Port),
		Target:   netip.AddrPortFrom(cluster.ControlPlane().Address, nodefs.APIPort),
	}}
	if cluster.RegistryPort != 0 {
		rules = append(rules, Rule{Protocol: spec.TCP, Listen: netip.AddrPortFrom(PushRegistry().Addr(), cluster.RegistryPort), Target: PushRegistry()})
	}
	for _, port := range cluster.Ports {
		target := cluster.ControlPlane()
		if node, err := cluster.Node(port.Node); err == nil {
			target = *node
		}
		rules = append(rules, Rule{
			Protocol: port.Protocol,
			Listen:   netip.AddrPortFrom(port.Address, port.HostPort),
			Target:   netip.AddrPortFrom(target.Address, port.NodePort),
		})
	}
	return rules
}
