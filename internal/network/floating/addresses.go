package floating

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/mdlayher/arp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	// label tells raftup's addresses from the machine's own, also after a crash.
	label = "raftup-floating"
	// lifetime is when the kernel takes an address from an agent that is frozen or dead.
	lifetime = 3 * time.Second
)

// linkOf finds the interface that has one of the machine's own addresses.
func linkOf(own netip.Addr, present []netlink.Addr) (netlink.Link, error) {
	for _, address := range present {
		if addressOf(address) == own {
			return netlink.LinkByIndex(address.LinkIndex)
		}
	}
	return nil, fmt.Errorf("the machine no longer has its address %s", own)
}

func addressOf(address netlink.Addr) netip.Addr {
	parsed, _ := netip.AddrFromSlice(address.IP)
	return parsed.Unmap()
}

// set gives the interface of the machine's own address exactly the wanted ones, for one more lifetime.
// It returns those that were not there. One that the machine has by itself is left alone.
func set(own netip.Addr, wanted []netip.Addr) (link netlink.Link, added []netip.Addr, err error) {
	present, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, nil, fmt.Errorf("list the machine's addresses: %w", err)
	}
	isOurs := map[netip.Addr]bool{}
	for _, address := range present {
		isOurs[addressOf(address)] = address.Label == label
		if address.Label == label && !slices.Contains(wanted, addressOf(address)) {
			holder := &netlink.Dummy{LinkAttrs: netlink.LinkAttrs{Index: address.LinkIndex}}
			if failure := netlink.AddrDel(holder, &address); failure != nil && !errors.Is(failure, unix.EADDRNOTAVAIL) {
				err = fmt.Errorf("remove the address %s: %w", address.IP, failure)
			}
		}
	}
	if len(wanted) == 0 {
		return nil, nil, err
	}
	link, missing := linkOf(own, present)
	if missing != nil {
		return nil, nil, missing
	}
	for _, address := range wanted {
		ours, known := isOurs[address]
		if known && !ours {
			continue
		}
		// Alone in its subnet, it brings no route, and is never the source of the machine's own connections.
		if failure := netlink.AddrReplace(link, &netlink.Addr{
			IPNet: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(32, 32)}, Label: label,
			ValidLft: int(lifetime.Seconds()), PreferedLft: int(lifetime.Seconds()),
		}); failure != nil {
			err = fmt.Errorf("give %s the address %s: %w", link.Attrs().Name, address, failure)
		} else if !known {
			added = append(added, address)
		}
	}
	return link, added, err
}

// RemoveAll takes the floating addresses from a machine whose agent has stopped.
func RemoveAll() error {
	_, _, err := set(netip.Addr{}, nil)
	return err
}

// announce tells the neighbours where the addresses are now. Some heed only a request, and some only a reply.
func announce(link netlink.Link, addresses []netip.Addr) error {
	device, err := net.InterfaceByIndex(link.Attrs().Index)
	if err != nil {
		return err
	}
	client, err := arp.Dial(device)
	if err != nil {
		return err
	}
	// Closing a packet socket waits for the kernel, which must not hold up the next renewal.
	defer func() { go client.Close() }()
	if err := client.SetWriteDeadline(time.Now().Add(refreshInterval)); err != nil {
		return err
	}
	everyone := net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	for _, address := range addresses {
		for _, operation := range []arp.Operation{arp.OperationRequest, arp.OperationReply} {
			packet, err := arp.NewPacket(operation, device.HardwareAddr, address, device.HardwareAddr, address)
			if err == nil {
				err = client.WriteTo(packet, everyone)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
