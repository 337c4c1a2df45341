package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/nodefs"
	"raftup.dev/raftup/internal/spec"
)

const (
	ownTable      = "ip " + nodefs.FirewallTable
	proxyTable    = "kube-proxy"
	hostPortTable = "cni_hostport"
)

// drop declares a table first, so that its deletion works whether or not it was there.
func drop(table string) string { return fmt.Sprintf("table %[1]s\ndelete table %[1]s\n", table) }

// EnsureTable writes raftup's own table if it is missing. It lets pods out under the machine's address.
//
// It also keeps the machine's neighbours out. One that took it for its router
// would have kube-proxy pass it on to any Service, and so to the API, as the node itself.
func EnsureTable(ctx context.Context, network spec.Network, ownPods netip.Prefix) error {
	// A flush leaves the chains, and empties them.
	if objects, _ := nftList(ctx, "table", "ip", nodefs.FirewallTable); slices.ContainsFunc(objects, func(object nftObject) bool { return object.Rule != nil }) {
		return nil
	}
	ranges := fmt.Sprintf("{ %s, %s, %s }", network.Nodes, network.Pods, network.Services)
	guard := fmt.Sprintf(`iifname != { "lo", %q } iifname != "%s*" ip daddr %s drop;`, tunnel.Interface, podInterfaces, ranges)
	if network.CustomCNI {
		guard = "" // There is no telling its interfaces from the machine's.
	}
	if err := nftApply(ctx, drop(ownTable)+fmt.Sprintf(`table %s {
	chain inbound { type filter hook prerouting priority -150; %s }
	chain outbound { type nat hook postrouting priority 100; ip saddr %s ip daddr != %s masquerade; }
}
`, ownTable, guard, ownPods, ranges)); err != nil {
		return fmt.Errorf("write the table %s: %w", ownTable, err)
	}
	return nil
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
