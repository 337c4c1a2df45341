package firewall

import (
	"context"
	"net/netip"

	"sigs.k8s.io/knftables"

	"raftup.dev/raftup/internal/state/nodefs"
)

// RefuseUnservedServices fails a sandbox's own calls to a Service at once, until kube-proxy leads them to an endpoint.
// After a restart, the API server would otherwise wait 5 s for its aggregated APIs before it gets ready.
func RefuseUnservedServices(ctx context.Context, services netip.Prefix) error {
	const family, table, chain = knftables.IPv4Family, nodefs.FirewallTable, "unserved"
	return nftChange(ctx, func(change *knftables.Transaction) {
		drop(change, family, table)
		change.Add(&knftables.Table{Family: family, Name: table})
		change.Add(&knftables.Chain{
			Family: family, Table: table, Name: chain,
			Type: new(knftables.FilterType), Hook: new(knftables.OutputHook), Priority: new(knftables.FilterPriority),
		})
		change.Add(&knftables.Rule{Family: family, Table: table, Chain: chain, Rule: knftables.Concat("ip daddr", services, "reject")})
	})
}
