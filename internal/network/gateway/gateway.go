// Package gateway is a cluster's way out. It ends the cluster's connections in a
// user-space network stack and makes them anew from the host's own sockets, so
// the host needs no interface, route or NAT rule, and its VPN and resolver apply.
package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/state/spec"
)

// Run serves as the hub's default route and resolver until ctx ends, and then
// returns nil. The hub's bridge must be set up.
func Run(ctx context.Context, hub *netns.Namespace, network spec.Network, names resolver.Config) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return resolver.Run(ctx, hub, network, names) })
	group.Go(func() error { return runUplink(ctx, hub, network) })
	return group.Wait()
}

func dialHost(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: forward.DialTimeout}
	return dialer.DialContext(ctx, network, to.String())
}

// isHosts reports whether an address is the host's own. In doubt it says yes, which only has the firewall asked.
func isHosts(address netip.Addr) bool {
	routes, err := netlink.RouteGet(address.AsSlice())
	if errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EHOSTUNREACH) {
		return false
	}
	return err != nil || slices.ContainsFunc(routes, func(route netlink.Route) bool { return route.Type == syscall.RTN_LOCAL })
}

// isOutside reports whether the cluster may send to an address through the host.
// Loopback, link-local, multicast and broadcast addresses are not global unicast,
// and Linux takes 0.0.0.0 to mean loopback.
func isOutside(network spec.Network, address netip.Addr) bool {
	return address.IsGlobalUnicast() && address.As4()[0] != 0 && !network.Contains(address)
}
