package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

// HostPorts leads ports of a cluster's address for its host to the host's own.
type HostPorts struct {
	*forward.Set
	network spec.Network
}

// NewHostPorts opens none yet. The hub's bridge must be set up.
func NewHostPorts(hub *netns.Namespace, network spec.Network) HostPorts {
	return HostPorts{forward.NewSetIn(hub, dialLoopback), network}
}

// Open replaces the ports: those of the host's loopback, for TCP and UDP, and those of API servers.
func (h HostPorts) Open(ports []uint16, apis []spec.API) error {
	var rules []forward.Rule
	add := func(protocol spec.Protocol, target netip.AddrPort) {
		listen := netip.AddrPortFrom(h.network.Host(), target.Port())
		if !slices.ContainsFunc(rules, func(rule forward.Rule) bool { return rule.Protocol == protocol && rule.Listen == listen }) {
			rules = append(rules, forward.Rule{Protocol: protocol, Listen: listen, Target: target})
		}
	}
	for _, port := range ports {
		add(spec.TCP, netip.AddrPortFrom(loopback, port))
		add(spec.UDP, netip.AddrPortFrom(loopback, port))
	}
	for _, api := range apis {
		add(spec.TCP, api.OnHost())
	}
	if err := h.Apply(rules); err != nil {
		return fmt.Errorf("open the host's ports to the cluster: %w", err)
	}
	return nil
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// dialLoopback also tries ::1, which is all that some servers mean by localhost.
func dialLoopback(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	conn, err := dialHost(ctx, network, to)
	if errors.Is(err, syscall.ECONNREFUSED) && to.Addr() == loopback {
		return dialHost(ctx, network, netip.AddrPortFrom(netip.IPv6Loopback(), to.Port()))
	}
	return conn, err
}
