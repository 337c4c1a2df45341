package firewall

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Node is all that decides a machine's rules.
type Node struct {
	Network spec.Network
	OwnPods netip.Prefix
	// Declared are the ports of its host-network pods.
	Declared Ports
	// Keep leaves it to the machine's owner what the firewall lets through.
	Keep bool
	// ControlPlane is set for a machine that serves the API, and relays between sites.
	ControlPlane bool
	// NoProxy is set where something else than kube-proxy serves the Services.
	NoProxy bool
	// Relayed are the ports of load balancers on which such a machine listens.
	Relayed []forward.Rule
}

// Ports lists port numbers under "tcp", "udp" and "sctp".
type Ports map[string][]uint16

// podInterfaces matches each pod's link.
const podInterfaces = "veth*"

// rule matches the packets that match all of its fields.
type rule struct {
	in, out  string
	from, to netip.Prefix
	// state is one of the two below, or empty.
	state    string
	protocol string
	ports    []uint16
}

const (
	// reply is a packet of a connection that has been let through.
	reply = "established,related"
	// published is a packet for a NodePort, a hostPort or a load balancer.
	published = "dnat"
)

// hooks are those for which rulesFor has rules.
var hooks = []string{"input", "forward", "output"}

// rulesFor says what to accept. It opens nothing to the machine's own network but NodePorts, hostPorts and what fromLAN lists.
func (n Node) rulesFor(hook string) []rule {
	pods := n.Network.Pods
	switch hook {
	case "input":
		return append(n.inbound(n.cluster()), n.fromLAN()...)
	case "output":
		return []rule{{out: tunnel.Interface}, {out: podInterfaces, to: pods}}
	}
	rules := []rule{
		{in: podInterfaces, from: pods}, {in: tunnel.Interface, to: pods},
		{in: tunnel.Interface, state: reply}, {to: pods, state: reply},
		{out: tunnel.Interface, state: published}, {to: pods, state: published},
	}
	if n.ControlPlane {
		rules = append(rules, rule{in: tunnel.Interface, out: tunnel.Interface})
	}
	return rules
}

// fromLAN is what anybody may send to a control plane. The API's address floats, and machines of other sites call first.
func (n Node) fromLAN() []rule {
	if !n.ControlPlane {
		return nil
	}
	open := rule{}.toPorts(Ports{"tcp": {nodefs.APIPort, nodefs.ManagementPort}, "udp": {spec.TunnelPort}})
	for _, port := range n.Relayed {
		open = append(open, rule{to: netip.PrefixFrom(port.Listen.Addr(), 32), protocol: string(port.Protocol), ports: []uint16{port.Listen.Port()}})
	}
	// A load balancer's endpoint may be a host-network pod on this machine.
	return append(open, rule{state: published})
}

// amongNodes are the ports of a control plane that only other nodes need.
func amongNodes() Ports {
	return Ports{"tcp": {nodefs.EtcdPeerPort, nodefs.JoinPort, nodefs.RegistryPort, nodefs.AgentPort}}
}

// cluster matches what other nodes and all pods send. They get the same rights, since a pod can pass for its node.
func (n Node) cluster() []rule {
	return []rule{{in: tunnel.Interface}, {in: podInterfaces, from: n.Network.Pods}}
}

// inbound is what the given senders may send to the machine itself.
func (n Node) inbound(senders []rule) (rules []rule) {
	for _, sender := range senders {
		replies, pings := sender, sender
		replies.state, pings.protocol = reply, "icmp"
		rules = slices.Concat(rules, []rule{replies, pings},
			sender.toPorts(Ports{"tcp": {nodefs.KubeletPort, nodefs.ProxyHealthPort, nodefs.AgentPort}}), sender.toPorts(n.Declared))
		if n.ControlPlane {
			rules = append(rules, sender.toPorts(Ports{"tcp": {nodefs.APIPort}})...)
		}
	}
	if n.ControlPlane {
		rules = append(rules, rule{in: tunnel.Interface, from: n.Network.Nodes}.toPorts(amongNodes())...)
	}
	if n.Network.CustomCNI {
		// What the common plugins send between nodes: IP in IP, BGP, health checks, Typha, VXLAN, Geneve and WireGuard.
		nodes := rule{in: tunnel.Interface, from: n.Network.Nodes}
		rules = append(rules, nodes.toPorts(Ports{"tcp": {179, 4240, 5473}, "udp": {4789, 6081, 8472, 51820, 51871}})...)
		nodes.protocol = "4"
		rules = append(rules, nodes)
	}
	return rules
}

func (r rule) toPorts(ports Ports) (rules []rule) {
	const iptablesLimit = 15
	for _, r.protocol = range []string{"tcp", "udp", "sctp"} {
		for r.ports = range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ports[r.protocol]))), iptablesLimit) {
			rules = append(rules, r)
		}
	}
	return rules
}

func (r rule) portList() string {
	numbers := make([]string, len(r.ports))
	for i, port := range r.ports {
		numbers[i] = fmt.Sprint(port)
	}
	return strings.Join(numbers, ",")
}

// mark begins the comment of each rule that raftup adds.
const mark = "raftup-node"

// commentFor tells these rules from any that were wanted earlier. Their text would not, since each program lists it in its own way.
func commentFor(rules []string) string {
	return fmt.Sprintf("%s:%.4x", mark, sha256.Sum256([]byte(strings.Join(rules, "\n"))))
}
