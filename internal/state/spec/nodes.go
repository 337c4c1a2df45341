package spec

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// RoleLabel is the label that marks a role's nodes, and the key of the control plane's taint.
func RoleLabel(role Role) string { return "node-role.kubernetes.io/" + string(role) }

// TaintControlPlane keeps ordinary pods off the sandboxes that are control planes.
func (c *Cluster) TaintControlPlane() {
	taint := corev1.Taint{Key: RoleLabel(ControlPlane), Effect: corev1.TaintEffectNoSchedule}
	for _, node := range c.WithRole(ControlPlane) {
		if !slices.ContainsFunc(node.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) }) {
			node.Taints = append(node.Taints, taint)
		}
	}
}

// WithRole returns the sandboxes of a role, to be read or changed.
func (c *Cluster) WithRole(role Role) (nodes []*Node) {
	for i := range c.Nodes {
		if c.Nodes[i].Role == role {
			nodes = append(nodes, &c.Nodes[i])
		}
	}
	return nodes
}

// Node finds a node by name.
func (c *Cluster) Node(name string) (*Node, error) {
	index := slices.IndexFunc(c.Nodes, func(node Node) bool { return node.Name == name })
	if index < 0 && c.Machine(name) != nil {
		return nil, fmt.Errorf("%s is an enrolled machine, and this is for sandboxes: `raftup unenroll %[1]s` removes a machine", name)
	} else if index < 0 {
		return nil, fmt.Errorf("cluster %q has no node %q: its nodes are %s", c.Name, name, strings.Join(Names(c.Nodes), ", "))
	}
	return &c.Nodes[index], nil
}

// Names returns the names of nodes.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// Started returns the nodes that were not stopped on purpose.
func (c *Cluster) Started() []Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node Node) bool { return node.Stopped })
}

// Effective returns a node with the cluster's defaults and its role's label filled in.
func (c *Cluster) Effective(node Node) Node {
	defaults := c.NodeDefaults
	labels := map[string]string{RoleLabel(node.Role): ""}
	maps.Copy(labels, defaults.Labels)
	maps.Copy(labels, node.Labels)
	inherited := slices.DeleteFunc(slices.Clone(defaults.Taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(node.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) })
	})
	node.NodeSettings = NodeSettings{
		CPUs:        cmp.Or(node.CPUs, defaults.CPUs),
		Memory:      cmp.Or(node.Memory, defaults.Memory),
		Labels:      labels,
		Taints:      slices.Concat(inherited, node.Taints),
		Mounts:      slices.Concat(defaults.Mounts, node.Mounts),
		KubeletArgs: slices.Concat(defaults.KubeletArgs, node.KubeletArgs),
		Devices:     node.Devices,
	}
	node.Software = cmp.Or(node.Software, c.Software())
	return node
}

// AssignAddresses gives each node that has none the lowest free address, and the pod range that goes with it.
func (c *Cluster) AssignAddresses() error {
	const firstOffset = 2 // after the range's own address and the gateway
	taken := map[netip.Addr]bool{}
	for _, node := range c.Nodes {
		taken[node.Address] = true
	}
	slot := 0
	for i := range c.Nodes {
		node := &c.Nodes[i]
		if node.Address.IsValid() {
			continue
		}
		for taken[Nth(c.Network.Nodes, firstOffset+slot)] || c.machineHas(c.Network.podRange(slot)) {
			slot++
		}
		if slot >= c.Network.podRanges() {
			return c.Network.errFull()
		}
		node.Address = Nth(c.Network.Nodes, firstOffset+slot)
		node.PodRange = c.Network.podRange(slot)
		slot++
	}
	return nil
}

// URL is the API server's address for programs on the host.
func (a API) URL() string { return "https://" + a.OnHost().String() }

// InternalURL is its address for pods, once it is Internal.
func (a API) InternalURL() string { return fmt.Sprintf("https://%s:%d", HostName, a.Port) }

// OnHost is where the host reaches it.
func (a API) OnHost() netip.AddrPort {
	address := a.Address
	if address.IsUnspecified() {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.AddrPortFrom(address, a.Port)
}

// RegistryHost is how image names spell the cluster's own registry.
func (c *Cluster) RegistryHost() string { return fmt.Sprint("localhost:", c.RegistryPort) }

// EnsureRegistry returns a host's entry in Registries, which it adds if needed.
func (c *Cluster) EnsureRegistry(host string) *Registry {
	index := slices.IndexFunc(c.Registries, func(registry Registry) bool { return registry.Host == host })
	if index < 0 {
		index, c.Registries = len(c.Registries), append(c.Registries, Registry{Host: host})
	}
	return &c.Registries[index]
}

// FitPodRanges makes each node's pod range large enough for the most pods that any kubelet may run.
func (c *Cluster) FitPodRanges() {
	for _, node := range c.Nodes {
		for _, arg := range c.Effective(node).KubeletArgs {
			var pods uint32
			if _, err := fmt.Sscanf(arg, "--max-pods=%d", &pods); err != nil {
				continue
			}
			if needed := 32 - bits.Len64(uint64(pods)+unusableAddresses-1); needed < c.Network.nodePodBits() {
				c.Network.NodePodBits = cmp.Or(needed, -1)
			}
		}
	}
}
