package bridge

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The functions in this file act on the namespace of the calling thread.

// becomeRouter overrides the settings that a new namespace inherits from the host.
func becomeRouter() error {
	settings := []struct{ path, value string }{
		{"ipv4/ip_forward", "1"},
		// The hub sends packets back out of the interface that they came from, by design.
		{"ipv4/conf/all/send_redirects", "0"},
		{"ipv4/conf/default/send_redirects", "0"},
		{"ipv4/conf/all/rp_filter", "0"},
		{"ipv4/conf/default/rp_filter", "0"},
		// Duplicate address detection holds each new link's IPv6 address back for a second.
		{"ipv6/conf/all/accept_dad", "0"},
		{"ipv6/conf/default/accept_dad", "0"},
		{"ipv6/conf/default/accept_ra", "0"},
	}
	for _, setting := range settings {
		err := os.WriteFile("/proc/sys/net/"+setting.path, []byte(setting.value), 0)
		// A kernel without IPv6 lacks those files.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(loopback)
}

// findLink returns nil if there is no such link.
func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, nil
	}
	return link, err
}

func deleteLink(name string) error {
	link, err := findLink(name)
	if link == nil {
		return err
	}
	if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("remove %s: %w", name, err)
	}
	return nil
}

func bringUp(link netlink.Link, address netip.Prefix) error {
	if err := netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(address)}); err != nil {
		return fmt.Errorf("give %s the address %s: %w", link.Attrs().Name, address, err)
	}
	return netlink.LinkSetUp(link)
}

func via(link netlink.Link, destination netip.Prefix, gateway netip.Addr) *netlink.Route {
	return &netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(destination), Gw: gateway.AsSlice()}
}

// unreachable yields to any other route for the same range.
func unreachable(destination netip.Prefix) *netlink.Route {
	return &netlink.Route{Dst: ipNet(destination), Type: unix.RTN_UNREACHABLE, Priority: 4096}
}

func replaceRoutes(routes ...*netlink.Route) error {
	for _, route := range routes {
		if err := netlink.RouteReplace(route); err != nil {
			return fmt.Errorf("add the route to %s: %w", route.Dst, err)
		}
	}
	return nil
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}

// hardwareAddress follows from the IP address, so neighbours' caches outlive a node's restart.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	const locallyAdministered = 0x02
	return append(net.HardwareAddr{locallyAdministered, 'r'}, address.AsSlice()...)
}
