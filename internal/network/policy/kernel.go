package policy

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"sigs.k8s.io/knftables"

	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/state/nodefs"
)

// kernel keeps the node's table. It runs no program while there is no policy.
type kernel struct {
	nft knftables.Interface
	// loaded is empty unless the table is known to be as it was last written.
	loaded table
}

// load replaces the rules in one transaction. With none, it removes the table.
func (k *kernel) load(ctx context.Context, rules *Rules) (err error) {
	before := k.loaded
	k.loaded = table{}
	if present := firewall.HasTable(nodefs.PolicyTable); !present && rules == nil {
		return nil
	} else if !present {
		before = table{}
	}
	if k.nft == nil {
		if k.nft, err = knftables.New(knftables.IPv4Family, nodefs.PolicyTable); err != nil {
			return err
		}
	}
	var wanted table
	tx := k.nft.NewTransaction()
	if rules == nil {
		removeTable(tx)
	} else {
		wanted = tableOf(rules)
		wanted.change(before, tx)
	}
	if tx.NumOperations() > 0 {
		if err := k.nft.Run(ctx, tx); err != nil {
			return fmt.Errorf("write the table %s: %w", nodefs.PolicyTable, err)
		}
	}
	k.loaded = wanted
	return nil
}

// connectionsOf matches the tracked connections of some addresses.
type connectionsOf map[netip.Addr]bool

// MatchConntrackFlow looks at the sender of each direction, which is past any translation.
func (c connectionsOf) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	caller, _ := netip.AddrFromSlice(flow.Forward.SrcIP)
	answerer, _ := netip.AddrFromSlice(flow.Reverse.SrcIP)
	return c[caller.Unmap()] || c[answerer.Unmap()]
}

// forget keeps the next pod at an address from carrying on what the last was allowed.
func (c connectionsOf) forget() error {
	if len(c) == 0 {
		return nil
	}
	_, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, c)
	return err
}
