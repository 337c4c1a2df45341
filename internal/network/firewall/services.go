package firewall

import (
	"context"
	"net/netip"

	"sigs.k8s.io/knftables"

	"raftup.dev/raftup/internal/state/nodefs"
)

// unserved fails a control plane's own calls to a Service at once, until kube-proxy leads them to an endpoint.
// After a restart, the API server would otherwise wait 5 s for its aggregated APIs before it gets ready.
func unserved(services netip.Prefix) ownChain {
	return ownChain{"unserved", knftables.FilterType, knftables.OutputHook, knftables.FilterPriority, []string{knftables.Concat("ip daddr", services, "reject")}}
}

// RefuseUnservedServices gives a sandbox that chain, which a machine gets from EnsureTable.
func RefuseUnservedServices(ctx context.Context, services netip.Prefix) error {
	const family, table = knftables.IPv4Family, nodefs.FirewallTable
	c := unserved(services)
	return nftChange(ctx, func(change *knftables.Transaction) {
		drop(change, family, table)
		change.Add(&knftables.Table{Family: family, Name: table})
		change.Add(&knftables.Chain{Family: family, Table: table, Name: c.name, Type: &c.kind, Hook: &c.hook, Priority: &c.priority})
		change.Add(&knftables.Rule{Family: family, Table: table, Chain: c.name, Rule: c.rules[0]})
	})
}
