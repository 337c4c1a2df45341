package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	ownTable      = "ip " + nodefs.FirewallTable
	proxyTable    = "kube-proxy"
	hostPortTable = "cni_hostport"
)

// drop declares a table first, so that its deletion works whether or not it was there.
func drop(table string) string { return fmt.Sprintf("table %[1]s\ndelete table %[1]s\n", table) }

// EnsureTable writes raftup's own table if it is missing or outdated.
func (n Node) EnsureTable(ctx context.Context) error {
	chains, err := nftList(ctx, "chains")
	if err != nil {
		return fmt.Errorf("list the machine's chains: %w", err)
	}
	ranges := fmt.Sprintf("{ %s, %s, %s }", n.Network.Nodes, n.Network.Pods, n.Network.Services)
	// Pods leave under the machine's address. That rule is last, so that it can take the comment.
	body := fmt.Sprintf(`
	chain inbound { type filter hook prerouting priority -150; %s }
	chain arriving { type filter hook input priority 0; %s }
	chain passing { type filter hook forward priority 0; %s }
	chain outbound { type nat hook postrouting priority 100; ip saddr %s ip daddr != %s masquerade`,
		n.keepNeighboursOut(ranges), n.guardMachine(slices.ContainsFunc(chains, isFirewalld)), n.closeLinkLocal(), n.OwnPods, ranges)
	comment := commentFor(body)
	if objects, _ := nftList(ctx, "table", "ip", nodefs.FirewallTable); slices.ContainsFunc(objects, func(object nftObject) bool {
		return object.Rule != nil && object.Rule.Comment == comment
	}) {
		return nil
	}
	if err := nftApply(ctx, fmt.Sprintf("%stable %s {%s comment %q; }\n}\n", drop(ownTable), ownTable, body, comment)); err != nil {
		return fmt.Errorf("write the table %s: %w", ownTable, err)
	}
	return nil
}

// keepNeighboursOut stops one that takes the machine for its router. kube-proxy
// would pass it on to any Service, and so to the API, as the node itself.
func (n Node) keepNeighboursOut(ranges string) string {
	if n.Network.CustomCNI {
		return "" // There is no telling its interfaces from the machine's.
	}
	return fmt.Sprintf(`iifname != { "lo", %q } iifname != %q ip daddr %s drop;`, tunnel.Interface, podInterfaces, ranges)
}

// closeLinkLocal keeps pods from where clouds serve a machine's credentials. Some serve DNS there too.
func (n Node) closeLinkLocal() string {
	const dns = 53
	linkLocal := rule{from: n.Network.Pods, to: netip.MustParsePrefix("169.254.0.0/16")}
	return nftRules(append(linkLocal.toPorts(Ports{"tcp": {dns}, "udp": {dns}}), rule{state: reply}), "accept") + nftRules([]rule{linkLocal}, "reject")
}

// guardMachine also stands in for firewalld, which lets the cluster through only as a zone that it trusts with every port.
func (n Node) guardMachine(firewalld bool) string {
	rules := nftRules(n.inbound([]rule{{in: tunnel.Interface}, {from: n.Network.Pods}}), "accept") + n.closeLinkLocal()
	if firewalld && !n.Keep {
		rules += nftRules(n.cluster(), "reject")
	}
	return rules
}

// isFirewalld knows it with nftables and with iptables as its backend.
func isFirewalld(object nftObject) bool {
	return object.Chain != nil && (object.Chain.Table == "firewalld" || object.Chain.Name == "INPUT_ZONES")
}

// RemoveTables removes raftup's table, and those of the node's programs.
func RemoveTables(ctx context.Context) error {
	var script strings.Builder
	for _, table := range []string{ownTable, "ip " + proxyTable, "ip6 " + proxyTable} {
		script.WriteString(drop(table))
	}
	// Another runtime may share the portmap plugin's table. Each port's rule has a comment.
	ports, err := nftList(ctx, "table", "ip", hostPortTable)
	if err == nil && !slices.ContainsFunc(ports, func(object nftObject) bool { return object.Rule != nil && object.Rule.Comment != "" }) {
		script.WriteString(drop("ip " + hostPortTable))
	}
	if err := nftApply(ctx, script.String()); err != nil {
		return fmt.Errorf("remove the node's nftables tables: %w", err)
	}
	return nil
}
