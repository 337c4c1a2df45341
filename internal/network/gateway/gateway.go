// Package gateway is a cluster's way out. It ends the cluster's connections in a
// user-space network stack and makes them anew from the host's own sockets, so
// the host needs no interface, route or NAT rule, and its VPN and resolver apply.
package gateway

import (
	"context"
	"errors"
	"fmt"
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

// Config says which cluster a gateway serves.
type Config struct {
	Network spec.Network
	// HostPorts are the ports of the host's loopback that Network.Host() leads to.
	HostPorts []uint16
}

// Run serves as the hub's default route and resolver until ctx ends, and then
// returns nil. The hub's bridge must be set up.
func Run(ctx context.Context, hub *netns.Namespace, config Config) error {
	hostPorts := forward.NewSetIn(hub, dialLoopback)
	defer hostPorts.Close()
	if err := hostPorts.Apply(config.hostPortRules()); err != nil {
		return fmt.Errorf("open the host's ports to the cluster: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return resolver.Run(ctx, hub, config.Network, resolver.HostConfig) })
	group.Go(func() error { return runUplink(ctx, hub, config.Network) })
	return group.Wait()
}

func (c Config) hostPortRules() []forward.Rule {
	var rules []forward.Rule
	for _, port := range slices.Compact(slices.Sorted(slices.Values(c.HostPorts))) {
		for _, protocol := range []spec.Protocol{spec.TCP, spec.UDP} {
			rules = append(rules, forward.Rule{
				Protocol: protocol,
				Listen:   netip.AddrPortFrom(c.Network.Host(), port),
				Target:   netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port),
			})
		}
	}
	return rules
}

// dialLoopback also tries ::1, which is all that some servers mean by localhost.
func dialLoopback(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	conn, err := dialHost(ctx, network, to)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return dialHost(ctx, network, netip.AddrPortFrom(netip.IPv6Loopback(), to.Port()))
	}
	return conn, err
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
