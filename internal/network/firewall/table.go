package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"sigs.k8s.io/knftables"

	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	// ProxyTable is kube-proxy's.
	ProxyTable    = "kube-proxy"
	hostPortTable = "cni_hostport"
)

// drop declares a table first, so that its deletion works whether or not it was there.
func drop(change *knftables.Transaction, family knftables.Family, name string) {
	change.Add(&knftables.Table{Family: family, Name: name})
	change.Delete(&knftables.Table{Family: family, Name: name})
}

// ownChain is a chain of raftup's own table.
type ownChain struct {
	name     string
	kind     knftables.BaseChainType
	hook     knftables.BaseChainHook
	priority knftables.BaseChainPriority
	rules    []string
}

func (n Node) ownChains(firewalld bool) []ownChain {
	ranges := fmt.Sprintf("{ %s, %s, %s }", n.Network.Nodes, n.Network.Pods, n.Network.Services)
	chains := []ownChain{
		{"inbound", knftables.FilterType, knftables.PreroutingHook, knftables.ManglePriority, n.keepNeighboursOut(ranges)},
		{"arriving", knftables.FilterType, knftables.InputHook, knftables.FilterPriority, n.guardMachine(firewalld)},
		{"passing", knftables.FilterType, knftables.ForwardHook, knftables.FilterPriority, n.closeLinkLocal()},
		// Pods leave under the machine's address.
		{"outbound", knftables.NATType, knftables.PostroutingHook, knftables.SNATPriority,
			[]string{knftables.Concat("ip saddr", n.OwnPods, "ip daddr !=", ranges, "masquerade")}},
	}
	if n.ControlPlane && !n.NoProxy {
		chains = append(chains, unserved(n.Network.Services))
	}
	return chains
}

// EnsureTable writes raftup's own table if it is missing or outdated.
func (n Node) EnsureTable(ctx context.Context) error {
	present, err := nftList(ctx, "chains")
	if err != nil {
		return fmt.Errorf("list the machine's chains: %w", err)
	}
	chains := n.ownChains(slices.ContainsFunc(present, isFirewalld))
	var rules []string
	for _, c := range chains {
		rules = append(rules, c.rules...)
	}
	const family, table = knftables.IPv4Family, nodefs.FirewallTable
	comment := commentFor(rules)
	objects, _ := nftList(ctx, "table", string(family), table) // It may be missing.
	if current := slices.DeleteFunc(objects, func(object nftObject) bool { return object.Rule == nil || object.Rule.Comment != comment }); len(current) == len(rules) {
		return nil
	}
	if err := nftChange(ctx, func(change *knftables.Transaction) {
		drop(change, family, table)
		change.Add(&knftables.Table{Family: family, Name: table})
		for _, c := range chains {
			change.Add(&knftables.Chain{Family: family, Table: table, Name: c.name, Type: &c.kind, Hook: &c.hook, Priority: &c.priority})
			for _, text := range c.rules {
				change.Add(&knftables.Rule{Family: family, Table: table, Chain: c.name, Rule: text, Comment: &comment})
			}
		}
	}); err != nil {
		return fmt.Errorf("write the table %s: %w", table, err)
	}
	return nil
}

// keepNeighboursOut stops one that takes the machine for its router. kube-proxy
// would pass it on to any Service, and so to the API, as the node itself.
func (n Node) keepNeighboursOut(ranges string) []string {
	stranger := fmt.Sprintf(`iifname != { "lo", %q }`, tunnel.Interface)
	if !n.Network.CustomCNI {
		return []string{fmt.Sprintf("%s iifname != %q ip daddr %s drop", stranger, podInterfaces, ranges)}
	}
	// There is no telling another plugin's interfaces from the machine's, so only what no pod needs is closed.
	if n.ControlPlane {
		return []string{knftables.Concat(stranger, nftRules(rule{to: n.Network.Nodes}.toPorts(amongNodes()), "drop"))}
	}
	return nil
}

// closeLinkLocal keeps pods from where clouds serve a machine's credentials. Some serve DNS there too.
func (n Node) closeLinkLocal() []string {
	const dns = 53
	linkLocal := rule{from: n.Network.Pods, to: netip.MustParsePrefix("169.254.0.0/16")}
	allowed := append(linkLocal.toPorts(Ports{"tcp": {dns}, "udp": {dns}}), rule{state: reply})
	return append(nftRules(allowed, "accept"), nftRules([]rule{linkLocal}, "reject")...)
}

// guardMachine also stands in for firewalld, which lets the cluster through only as a zone that it trusts with every port.
func (n Node) guardMachine(firewalld bool) []string {
	rules := append(nftRules(n.inbound([]rule{{in: tunnel.Interface}, {from: n.Network.Pods}}), "accept"), n.closeLinkLocal()...)
	if firewalld && !n.Keep {
		rules = append(rules, nftRules(n.cluster(), "reject")...)
	}
	return rules
}

// isFirewalld knows it with nftables and with iptables as its backend.
func isFirewalld(object nftObject) bool {
	return object.Chain != nil && (object.Chain.Table == "firewalld" || object.Chain.Name == "INPUT_ZONES")
}

// RemoveTables removes raftup's table, and those of the node's programs.
func RemoveTables(ctx context.Context) error {
	// Another runtime may share the portmap plugin's table. Each port's rule has a comment.
	ports, err := nftList(ctx, "table", "ip", hostPortTable)
	portsUnused := err == nil && !slices.ContainsFunc(ports, func(object nftObject) bool { return object.Rule != nil && object.Rule.Comment != "" })
	if err := nftChange(ctx, func(change *knftables.Transaction) {
		drop(change, knftables.IPv4Family, nodefs.FirewallTable)
		drop(change, knftables.IPv4Family, nodefs.PolicyTable)
		drop(change, knftables.IPv4Family, ProxyTable)
		drop(change, knftables.IPv6Family, ProxyTable)
		if portsUnused {
			drop(change, knftables.IPv4Family, hostPortTable)
		}
	}); err != nil {
		return fmt.Errorf("remove the node's nftables tables: %w", err)
	}
	return nil
}

// HasFirewalld reports whether the machine has firewalld, whose zones drop packets where no rule of raftup's reaches.
func HasFirewalld(ctx context.Context) bool {
	chains, _ := nftList(ctx, "chains") // Closed reports a failure.
	return slices.ContainsFunc(chains, isFirewalld)
}
