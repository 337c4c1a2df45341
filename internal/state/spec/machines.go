package spec

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// MaxMachines is how many machines the upper half of the node range holds.
	MaxMachines = 250
	// PoolLabel holds a machine's pool on its Node.
	PoolLabel = "raftup.dev/pool"
	// MachineLabel marks the Node of a control plane that is a machine.
	MachineLabel = "raftup.dev/machine"
	// TunnelPort is the UDP port of every machine's tunnel, and the first choice for the hub's.
	TunnelPort = 51870
	// upperHalf is where the machines' part of the node range begins.
	upperHalf = 256
)

// Machine is a node that was enrolled over SSH. Its Address is one in the
// tunnel, and Stopped means that it is revoked and on its way out.
type Machine struct {
	Node
	Pool string `json:"pool,omitempty"`
	// Site groups the machines that talk to each other without the hub.
	Site string `json:"site,omitempty"`
	// LANAddress is where the hub and the site's machines send its packets.
	LANAddress netip.Addr `json:"lanAddress"`
	// MTU is the largest packet that its tunnel carries.
	MTU       int    `json:"mtu"`
	PublicKey string `json:"publicKey"`
	TunnelKey string `json:"tunnelKey"`
	SSH       SSH    `json:"ssh"`
	// Firewall is FirewallOpen if it is empty.
	Firewall FirewallMode `json:"firewall,omitempty"`
	// HubEndpoint is where it first looks for the hub. It is invalid if only the hub can reach it.
	HubEndpoint netip.AddrPort `json:"hubEndpoint,omitzero"`
	// VolumeDirs get its new volumes, in place of the folder in the node's state.
	VolumeDirs []string `json:"volumeDirs,omitempty"`
	// HostProblem is set while its Host is missing or invalid. The rest is then as the Host last had it.
	HostProblem string `json:"hostProblem,omitempty"`
}

// FirewallMode says what a machine's agent does about chains that would drop the cluster's traffic.
type FirewallMode string

// The modes.
const (
	FirewallOpen FirewallMode = "open"
	FirewallKeep FirewallMode = "keep"
)

// Validate also takes the empty mode.
func (m FirewallMode) Validate() error {
	if m != "" && m != FirewallOpen && m != FirewallKeep {
		return fmt.Errorf("firewall %q: use %s or %s", m, FirewallOpen, FirewallKeep)
	}
	return nil
}

// SSH says how a machine is reached. Empty fields are left to OpenSSH's configuration.
type SSH struct {
	Destination string `json:"destination"`
	User        string `json:"user,omitempty"`
	Port        uint16 `json:"port,omitempty"`
	ConfigFile  string `json:"configFile,omitempty"`
	Identity    string `json:"identity,omitempty"`
}

// Machine finds an enrolled machine by name, or returns nil.
func (c *Cluster) Machine(name string) *Machine {
	if index := slices.IndexFunc(c.Machines, func(machine Machine) bool { return machine.Name == name }); index >= 0 {
		return &c.Machines[index]
	}
	return nil
}

// Enrolled returns the machines that are not revoked.
func (c *Cluster) Enrolled() []Machine {
	return slices.DeleteFunc(slices.Clone(c.Machines), func(machine Machine) bool { return machine.Stopped })
}

// Members returns the sandboxes and then the machines that are not revoked, but all control planes first, each with its settings filled in.
func (c *Cluster) Members() (members []Node) {
	for _, node := range c.Nodes {
		members = append(members, c.Effective(node))
	}
	for _, machine := range c.Enrolled() {
		members = append(members, machine.Effective())
	}
	others := slices.DeleteFunc(slices.Clone(members), func(node Node) bool { return node.Role == ControlPlane })
	return append(slices.DeleteFunc(members, func(node Node) bool { return node.Role != ControlPlane }), others...)
}

// Member returns the sandbox or machine of that name, with its settings filled in.
func (c *Cluster) Member(name string) (Node, error) {
	if machine := c.Machine(name); machine != nil {
		return machine.Effective(), nil
	}
	node, err := c.Node(name)
	if err != nil {
		return Node{}, err
	}
	return c.Effective(*node), nil
}

// Effective returns the machine as a node, with the labels of its role and pool.
// The cluster's defaults describe sandboxes, and do not apply.
func (m Machine) Effective() Node {
	node := m.Node
	node.Labels = map[string]string{RoleLabel(m.Role): ""}
	if m.Role == ControlPlane {
		node.Labels[MachineLabel] = ""
	}
	if m.Pool != "" {
		node.Labels[PoolLabel] = m.Pool
	}
	maps.Copy(node.Labels, m.Labels)
	return node
}

// SetMachine adds a machine, or replaces the one of its name, whose addresses it keeps.
func (c *Cluster) SetMachine(machine Machine) error {
	switch known := c.Machine(machine.Name); {
	case known != nil:
		machine.Address, machine.PodRange = known.Address, known.PodRange
		*known = machine
	case len(c.Machines) >= MaxMachines:
		return fmt.Errorf("a cluster has at most %d enrolled machines", MaxMachines)
	case len(c.Nodes)+len(c.Machines) >= c.Network.podRanges():
		return c.Network.errFull()
	default:
		c.Machines = append(c.Machines, machine)
	}
	return nil
}

// PlaceMachines gives addresses to those that have none. Pod ranges go from the top down, away from those of sandboxes.
func (c *Cluster) PlaceMachines() error {
	offset, slot := upperHalf+1, c.Network.podRanges()-1
	for i := range c.Machines {
		if c.Machines[i].Address.IsValid() {
			continue
		}
		for slices.ContainsFunc(c.Machines, func(other Machine) bool { return other.Address == Nth(c.Network.Nodes, offset) }) {
			offset++
		}
		for slot >= 0 && c.inUse(c.Network.podRange(slot)) {
			slot--
		}
		if slot < 0 {
			return c.Network.errFull()
		}
		c.Machines[i].Address, c.Machines[i].PodRange = Nth(c.Network.Nodes, offset), c.Network.podRange(slot)
	}
	return nil
}

func (c *Cluster) inUse(pods netip.Prefix) bool {
	return c.machineHas(pods) || slices.ContainsFunc(c.Nodes, func(node Node) bool { return node.PodRange == pods })
}

func (c *Cluster) machineHas(pods netip.Prefix) bool {
	return slices.ContainsFunc(c.Machines, func(machine Machine) bool { return machine.PodRange == pods })
}

func (n Network) podRanges() int { return 1 << max(0, n.nodePodBits()-n.Pods.Bits()) }

func (n Network) podRange(slot int) netip.Prefix {
	return netip.PrefixFrom(Nth(n.Pods, slot<<(32-n.nodePodBits())), n.nodePodBits())
}

func (n Network) errFull() error {
	return fmt.Errorf("the pod range %s has room for %d nodes: make a cluster with a larger one", n.Pods, n.podRanges())
}

// ValidateMachineName refuses what Kubernetes would, and the names of sandboxes.
func ValidateMachineName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.LabelValueMaxLength {
		return fmt.Errorf("%q cannot name a node: give a --node-name of up to 63 lower-case letters, digits, '-' and '.'", name)
	}
	number, isWorker := strings.CutPrefix(name, "worker-")
	if name == string(ControlPlane) || isWorker && strings.Trim(number, "0123456789") == "" {
		return fmt.Errorf("the name %q is kept for sandboxes: give another with --node-name", name)
	}
	return nil
}

// ValidatePool checks the name of a pool, which becomes a label's value.
func ValidatePool(pool string) error { return validateLabel("the pool's label", PoolLabel, pool) }
