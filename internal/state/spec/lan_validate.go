package spec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxLoadBalancerAddresses bounds LAN.LoadBalancers.
const MaxLoadBalancerAddresses = 1024

// ParseAddressRange reads FIRST-LAST, one address, or a block such as 192.168.1.240/28. A block loses the addresses that end in 0 or 255 at its ends.
func ParseAddressRange(text string) (AddressRange, error) {
	parsed, err := parseAddressRange(strings.TrimSpace(text))
	if err == nil {
		err = parsed.validate()
	}
	if err != nil {
		return AddressRange{}, fmt.Errorf("address range %q: %w", text, err)
	}
	return parsed, nil
}

func parseAddressRange(text string) (r AddressRange, err error) {
	if block, err := netip.ParsePrefix(text); err == nil && block.Addr().Is4() {
		if block != block.Masked() {
			return r, fmt.Errorf("the block begins at %s: write that, or FIRST-LAST", block.Masked().Addr())
		}
		r = rangeOf(block)
		if r.First.As4()[3] == 0 && block.Bits() < 31 {
			r.First = r.First.Next()
		}
		if r.Last.As4()[3] == 255 && block.Bits() < 31 {
			r.Last = r.Last.Prev()
		}
		return r, nil
	}
	first, last, _ := strings.Cut(text, "-")
	r.First, _ = netip.ParseAddr(strings.TrimSpace(first)) // validate refuses the zero address.
	if r.Last = r.First; first != text {
		r.Last, _ = netip.ParseAddr(strings.TrimSpace(last))
	}
	return r, nil
}

func rangeOf(block netip.Prefix) AddressRange {
	first := block.Masked().Addr()
	var last [4]byte
	binary.BigEndian.PutUint32(last[:], numberOf(first)|math.MaxUint32>>block.Bits())
	return AddressRange{first, netip.AddrFrom4(last)}
}

func numberOf(address netip.Addr) uint32 { return binary.BigEndian.Uint32(address.AsSlice()) }

func (r AddressRange) validate() error {
	switch {
	case !r.First.Is4() || !r.Last.Is4():
		return errors.New("write IPv4 addresses as 192.168.1.240-192.168.1.250, or as 192.168.1.240/28")
	case r.Last.Less(r.First):
		return errors.New("it ends before it begins")
	case !r.First.IsGlobalUnicast() || !r.Last.IsGlobalUnicast():
		return errors.New("give unused addresses of the control planes' subnet")
	case r.Size() > MaxLoadBalancerAddresses:
		return fmt.Errorf("it may have at most %d addresses", MaxLoadBalancerAddresses)
	}
	return nil
}

// IsValid is false for the zero range, which is empty.
func (r AddressRange) IsValid() bool { return r.First.IsValid() }

// Size counts its addresses.
func (r AddressRange) Size() int {
	if !r.IsValid() {
		return 0
	}
	return int(numberOf(r.Last)-numberOf(r.First)) + 1
}

// Nth counts from 0.
func (r AddressRange) Nth(offset int) netip.Addr { return Nth(netip.PrefixFrom(r.First, 32), offset) }

// Contains reports whether the address is one of them.
func (r AddressRange) Contains(address netip.Addr) bool {
	return address.IsValid() && r.overlaps(AddressRange{address, address})
}

func (r AddressRange) overlaps(other AddressRange) bool {
	return r.IsValid() && other.IsValid() && !r.Last.Less(other.First) && !other.Last.Less(r.First)
}

func (r AddressRange) String() string {
	if !r.IsValid() {
		return ""
	} else if r.First == r.Last {
		return r.First.String()
	}
	return r.First.String() + "-" + r.Last.String()
}

// BalancesOnLAN is true when the control planes give LoadBalancer Services their addresses, and not the keeper.
func (c *Cluster) BalancesOnLAN() bool {
	return c.Detached || c.LAN.LoadBalancers.IsValid() && len(c.ControlPlaneMachines()) > 0
}

// Validate checks the addresses against the machines that the cluster has so far.
func (l LAN) Validate(cluster *Cluster) error {
	if l.LoadBalancers.IsValid() {
		if err := cmp.Or(l.LoadBalancers.validate(), l.LoadBalancers.validateFloating(cluster)); err != nil {
			return fmt.Errorf("the load balancer range %s: %w", l.LoadBalancers, err)
		}
	}
	if err := l.validateAPIAddress(cluster); err != nil {
		return fmt.Errorf("the API address %q: %w", l.APIAddress, err)
	}
	return nil
}

func (l LAN) validateAPIAddress(cluster *Cluster) error {
	address, err := netip.ParseAddr(l.APIAddress)
	switch single := (AddressRange{address, address}); {
	case l.APIAddress == "", slices.ContainsFunc(cluster.ControlPlaneMachines(), func(machine Machine) bool { return err == nil && machine.LANAddress == address }):
		return nil
	case err != nil && len(validation.IsDNS1123Subdomain(l.APIAddress)) == 0 && strings.Trim(l.APIAddress, "0123456789.") != "":
		return nil
	case single.validate() != nil:
		return errors.New("give an unused IPv4 address of the control planes' subnet, or a lower-case DNS name that leads to them, with no port")
	case l.LoadBalancers.Contains(address):
		return errors.New("it is also in the load balancer range: give one outside it")
	default:
		return single.validateFloating(cluster)
	}
}

// validateFloating knows a machine's subnet from its site, unless the user has named that.
func (r AddressRange) validateFloating(cluster *Cluster) error {
	for _, own := range []netip.Prefix{cluster.Network.Nodes, cluster.Network.Pods, cluster.Network.Services} {
		if own.IsValid() && r.overlaps(rangeOf(own)) {
			return fmt.Errorf("the cluster uses %s inside: give addresses of the control planes' own subnet", own)
		}
	}
	for _, machine := range cluster.Machines {
		if r.Contains(machine.LANAddress) {
			return fmt.Errorf("the machine %s has %s: give addresses that nothing uses", machine.Name, machine.LANAddress)
		}
	}
	for _, machine := range cluster.ControlPlaneMachines() {
		site, _, _ := strings.Cut(machine.Site, " ")
		subnet, err := netip.ParsePrefix(site)
		if err != nil || !subnet.Contains(machine.LANAddress) {
			continue
		}
		if all := rangeOf(subnet); !all.First.Less(r.First) || !r.Last.Less(all.Last) {
			return fmt.Errorf("only the addresses of hosts in %s, the subnet of the control plane %s, can be announced there", subnet, machine.Name)
		}
	}
	return nil
}
