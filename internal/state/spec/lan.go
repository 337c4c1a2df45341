package spec

import (
	"net/netip"
	"slices"
)

// LAN holds the addresses that a cluster has on the network of the machines that are its control planes.
type LAN struct {
	// APIAddress is a name that leads to the control planes, or an address.
	APIAddress string `json:"apiAddress,omitempty"`
	// LoadBalancers are the addresses for LoadBalancer Services.
	LoadBalancers AddressRange `json:"loadBalancers,omitzero"`
}

// AddressRange includes both its ends.
type AddressRange struct {
	First netip.Addr `json:"first"`
	Last  netip.Addr `json:"last"`
}

// FloatingAPIAddress is invalid if the API has a name, or the address of one machine.
func (c *Cluster) FloatingAPIAddress() netip.Addr {
	address, err := netip.ParseAddr(c.LAN.APIAddress)
	if err != nil || slices.ContainsFunc(c.Machines, func(machine Machine) bool { return machine.LANAddress == address }) {
		return netip.Addr{}
	}
	return address
}
