package tunnel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/state/spec"
)

// The functions in this file act on the namespace of the calling thread.

func bringUp(mtu int) error {
	link, err := netlink.LinkByName(Interface)
	if err != nil {
		return err
	}
	return errors.Join(netlink.LinkSetMTU(link, mtu), netlink.LinkSetUp(link))
}

// RemoveInterface removes the interface, if it is there, and with it its routes.
func RemoveInterface() error {
	link, err := netlink.LinkByName(Interface)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil
	} else if err != nil {
		return err
	}
	return netlink.LinkDel(link)
}

// setRoutes gives each peer's ranges that peer's MTU, so senders learn it from ICMP.
func setRoutes(peers []spec.Peer, source netip.Addr) error {
	link, err := netlink.LinkByName(Interface)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, peer := range peers {
		for _, destination := range peer.Ranges {
			wanted[destination.String()] = true
			route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(destination), Src: source.AsSlice(), MTU: peer.MTU, Scope: netlink.SCOPE_LINK}
			if err := netlink.RouteReplace(route); err != nil {
				return fmt.Errorf("add the route to %s: %w", destination, err)
			}
		}
	}
	routes, err := netlink.RouteList(link, netlink.FAMILY_V4)
	if err != nil {
		return err
	}
	for _, route := range routes {
		if !wanted[route.Dst.String()] {
			route.Flags = 0 // The kernel reports flags that it does not take back.
			if err := netlink.RouteDel(&route); err != nil {
				return fmt.Errorf("remove the route to %s: %w", route.Dst, err)
			}
		}
	}
	return nil
}

// SetUpHub has the bridge answer ARP for machines, which sandboxes take for neighbours.
func SetUpHub() error {
	return errors.Join(
		os.WriteFile("/proc/sys/net/ipv4/neigh/"+bridge.Name+"/proxy_delay", []byte("0"), 0),
		os.WriteFile("/proc/sys/net/ipv4/conf/"+bridge.Name+"/proxy_arp", []byte("1"), 0),
	)
}

// SetUpMachine gives the interface the node's address, and adds the routes that a sandbox has too.
func SetUpMachine(network spec.Network, node spec.Node) error {
	link, err := netlink.LinkByName(Interface)
	if err != nil {
		return err
	}
	if err := netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(single(node.Address))}); err != nil {
		return fmt.Errorf("give %s the address %s: %w", Interface, node.Address, err)
	}
	err = netlink.RouteReplace(&netlink.Route{
		LinkIndex: link.Attrs().Index, Dst: ipNet(spec.LoadBalancerRange()), Src: node.Address.AsSlice(), Table: unix.RT_TABLE_LOCAL,
	})
	if err != nil || network.CustomCNI {
		return err
	}
	return netlink.RouteReplace(gonePods(node))
}

// TearDownMachine undoes Open and SetUpMachine.
func TearDownMachine(node spec.Node) error {
	if err := netlink.RouteDel(gonePods(node)); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("remove the route to %s: %w", node.PodRange, err)
	}
	return RemoveInterface()
}

// gonePods keeps packets for a pod that is gone from bouncing between the node and the hub.
func gonePods(node spec.Node) *netlink.Route {
	return &netlink.Route{Dst: ipNet(node.PodRange), Type: unix.RTN_UNREACHABLE, Priority: 4096}
}

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}
