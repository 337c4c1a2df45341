// Package bridge wires a cluster's network namespace, the hub, to its nodes.
// The hub routes between the nodes' pods, so a node needs only a default route.
// Every function can be called again, and then leaves working links alone.
package bridge

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

// Name is the bridge's interface in the hub.
const Name = "br0"

const nodeInterface = "eth0"

// Setup makes the bridge, and routes the Service range to a node's kube-proxy, if one is given.
func Setup(hub *netns.Namespace, network spec.Network, router netip.Addr) error {
	err := hub.Do(func() error {
		if err := becomeRouter(); err != nil {
			return err
		}
		bridge, err := ensureBridge(network.Gateway())
		if err != nil {
			return err
		}
		// The first address is the source of the hub's own connections.
		for _, address := range []netip.Addr{network.Gateway(), network.Host()} {
			if err := bringUp(bridge, netip.PrefixFrom(address, network.Nodes.Bits())); err != nil {
				return err
			}
		}
		return replaceRoutes(unreachable(network.Pods))
	})
	if err != nil {
		return fmt.Errorf("set up the cluster's bridge: %w", err)
	} else if !router.IsValid() {
		return nil
	}
	return RouteServices(hub, network, router)
}

// RouteServices sends the Service range to a sandbox's kube-proxy.
func RouteServices(hub *netns.Namespace, network spec.Network, router netip.Addr) error {
	return hub.Do(func() error {
		bridge, err := netlink.LinkByName(Name)
		if err != nil {
			return err
		}
		return replaceRoutes(via(bridge, network.Services, router))
	})
}

// Attach plugs a node's namespace into the bridge as eth0, and routes its pods to it.
func Attach(hub, node *netns.Namespace, network spec.Network, n spec.Node) error {
	steps := []func() error{
		func() error { return node.Do(becomeRouter) },
		func() error { return connect(hub, node, n) },
		func() error { return hub.Do(func() error { return configureHubEnd(n) }) },
		func() error { return node.Do(func() error { return configureNodeEnd(network, n) }) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("attach %s to the cluster's bridge: %w", n.Name, err)
		}
	}
	return nil
}

// Detach removes a node's link and the route to its pods.
func Detach(hub *netns.Namespace, n spec.Node) error {
	err := hub.Do(func() error {
		err := netlink.RouteDel(&netlink.Route{Dst: ipNet(n.PodRange), Gw: n.Address.AsSlice()})
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("remove the route to %s: %w", n.PodRange, err)
		}
		return deleteLink(hubInterface(n))
	})
	if err != nil {
		return fmt.Errorf("detach %s from the cluster's bridge: %w", n.Name, err)
	}
	return nil
}

func ensureBridge(gateway netip.Addr) (netlink.Link, error) {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = Name
	// Otherwise the bridge borrows a port's address, which changes as nodes come and go.
	attributes.HardwareAddr = hardwareAddress(gateway)
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attributes}); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, fmt.Errorf("add %s (is the kernel's bridge module available?): %w", Name, err)
	}
	return netlink.LinkByName(Name)
}

// connect makes the veth pair, unless the node has its end already.
func connect(hub, node *netns.Namespace, n spec.Node) error {
	var existing netlink.Link
	err := node.Do(func() (err error) {
		existing, err = findLink(nodeInterface)
		return err
	})
	if err != nil || existing != nil {
		return err
	}
	return hub.Do(func() error {
		// The kernel takes a moment to remove the pair of the node's previous namespace.
		if err := deleteLink(hubInterface(n)); err != nil {
			return err
		}
		attributes := netlink.NewLinkAttrs()
		attributes.Name = hubInterface(n)
		pair := netlink.NewVeth(attributes)
		pair.PeerName = nodeInterface
		pair.PeerHardwareAddr = hardwareAddress(n.Address)
		pair.PeerNamespace = netlink.NsFd(node.FD())
		if err := netlink.LinkAdd(pair); err != nil {
			return fmt.Errorf("add a veth pair (is the kernel's veth module available?): %w", err)
		}
		return nil
	})
}

func configureHubEnd(n spec.Node) error {
	bridge, err := netlink.LinkByName(Name)
	if err != nil {
		return err
	}
	port, err := netlink.LinkByName(hubInterface(n))
	if err != nil {
		return err
	}
	if err := errors.Join(netlink.LinkSetMaster(port, bridge), netlink.LinkSetUp(port)); err != nil {
		return fmt.Errorf("add %s to %s: %w", hubInterface(n), Name, err)
	}
	return replaceRoutes(via(bridge, n.PodRange, n.Address))
}

func configureNodeEnd(network spec.Network, n spec.Node) error {
	link, err := netlink.LinkByName(nodeInterface)
	if err != nil {
		return err
	}
	if err := bringUp(link, netip.PrefixFrom(n.Address, network.Nodes.Bits())); err != nil {
		return err
	}
	// This outranks the loopback route, so that the node's own connections to a
	// load balancer get a source address that is still valid after kube-proxy's DNAT.
	loadBalancers := via(link, spec.LoadBalancerRange(), network.Gateway())
	loadBalancers.Table = unix.RT_TABLE_LOCAL
	routes := []*netlink.Route{via(link, netip.PrefixFrom(netip.IPv4Unspecified(), 0), network.Gateway()), loadBalancers}
	if !network.CustomCNI {
		// Packets for a pod that is gone would bounce between the node and the hub.
		routes = append(routes, unreachable(n.PodRange))
	}
	return replaceRoutes(routes...)
}

// hubInterface is named by address, since node names can exceed the kernel's 15 bytes.
func hubInterface(n spec.Node) string { return fmt.Sprintf("node%x", n.Address.As4()) }
