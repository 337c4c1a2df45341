package spec

import (
	"cmp"
	"net"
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

// LANPort is where the control planes that are machines serve the API on the LAN.
const LANPort = "6443"

// Server is the API's address for a kubeconfig: the keeper's port while there is one.
func (c *Cluster) Server() string {
	if !c.Detached {
		return c.API.URL()
	}
	host := c.LAN.APIAddress
	if machines := c.ControlPlaneMachines(); host == "" && len(machines) > 0 {
		host = machines[0].LANAddress.String()
	}
	return "https://" + net.JoinHostPort(host, LANPort)
}

// Over returns earlier addresses with those that are set here in their place.
func (l LAN) Over(earlier LAN) LAN {
	return LAN{APIAddress: cmp.Or(l.APIAddress, earlier.APIAddress), LoadBalancers: cmp.Or(l.LoadBalancers, earlier.LoadBalancers)}
}
