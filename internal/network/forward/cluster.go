package forward

import (
	"net/netip"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// RulesOf lists what the keeper listens on for a cluster: the API, and the published ports.
func RulesOf(cluster *spec.Cluster) []Rule {
	rules := []Rule{{
		Protocol: spec.TCP,
		Listen:   netip.AddrPortFrom(cluster.API.Address, cluster.API.Port),
		Target:   netip.AddrPortFrom(cluster.ControlPlane().Address, nodefs.APIPort),
	}}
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
