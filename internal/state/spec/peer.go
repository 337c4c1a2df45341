package spec

import (
	"net/netip"
	"slices"
)

// Peer is another end of the WireGuard tunnel.
type Peer struct {
	Key string `json:"key"`
	// Endpoint is only where to try first. WireGuard follows the peer's packets from then on.
	Endpoint netip.AddrPort `json:"endpoint,omitzero"`
	Ranges   []netip.Prefix `json:"ranges"`
	MTU      int            `json:"mtu"`
}

// Equal reports whether two peers are the same in every field.
func (p Peer) Equal(other Peer) bool {
	return p.Key == other.Key && p.Endpoint == other.Endpoint && p.MTU == other.MTU && slices.Equal(p.Ranges, other.Ranges)
}
