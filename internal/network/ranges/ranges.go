// Package ranges chooses a cluster's address ranges. Pods cannot reach an outside
// address that lies in one of them, so they must miss all that the host can reach.
package ranges

import (
	"fmt"
	"net/netip"

	"raftup.dev/raftup/internal/state/spec"
)

// claim is a range in use, and the words that name its user in an error.
type claim struct {
	prefix netip.Prefix
	owner  string
}

// OverlapError reports a range that was asked for, and is not free.
type OverlapError struct{ asked, taken string }

func (e *OverlapError) Error() string { return e.asked + " overlaps " + e.taken }

// need describes one of a cluster's ranges.
type need struct {
	name      string
	prefix    *netip.Prefix
	preferred netip.Prefix
}

// Choose fills in the ranges that are unset, and checks those that are set against
// the host's routes. Their form is for package spec to validate.
func Choose(asked spec.Network) (spec.Network, error) {
	routes, err := hostRoutes()
	if err != nil {
		return spec.Network{}, fmt.Errorf("read the host's routes: %w", err)
	}
	return chooseAround(asked, routes)
}

func chooseAround(network spec.Network, taken []claim) (spec.Network, error) {
	// Largest first, so that a small range does not split the last large gap.
	needs := []need{
		{"pod", &network.Pods, prefix("10.244.0.0", spec.PodRangeBits)},
		{"Service", &network.Services, prefix("10.96.0.0", spec.ServiceRangeBits)},
		{"node", &network.Nodes, prefix("10.213.0.0", spec.NodeRangeBits)},
	}
	for _, need := range needs {
		if need.prefix.IsValid() {
			if err := need.check(taken); err != nil {
				return spec.Network{}, err
			}
			taken = append(taken, need.claim())
		}
	}
	for _, need := range needs {
		if !need.prefix.IsValid() {
			if err := need.fill(taken); err != nil {
				return spec.Network{}, err
			}
			taken = append(taken, need.claim())
		}
	}
	return network, nil
}

func (n need) claim() claim {
	return claim{*n.prefix, fmt.Sprintf("the %s range %s", n.name, n.prefix)}
}

func (n need) check(taken []claim) error {
	if other, found := overlap(*n.prefix, taken); found {
		return fmt.Errorf("%w: choose another, or leave it out to get a free one", &OverlapError{n.claim().owner, other.owner})
	}
	return nil
}

func (n need) fill(taken []claim) error {
	bits := n.preferred.Bits()
	for _, pool := range append([]netip.Prefix{n.preferred}, pools()...) {
		for index := 0; pool.Bits() <= bits && index < 1<<(bits-pool.Bits()); index++ {
			candidate := netip.PrefixFrom(spec.Nth(pool, index<<(32-bits)), bits)
			if _, found := overlap(candidate, taken); !found {
				*n.prefix = candidate
				return nil
			}
		}
	}
	other, _ := overlap(n.preferred, taken)
	return fmt.Errorf("no private /%d is free for the %s range (%s overlaps %s): set a free range in a --config file",
		bits, n.name, n.preferred, other.owner)
}

func overlap(prefix netip.Prefix, taken []claim) (claim, bool) {
	for _, other := range taken {
		if other.prefix.Overlaps(prefix) {
			return other, true
		}
	}
	return claim{}, false
}

// pools are searched in order when the preferred range is taken. The bottom of
// 10.0.0.0/8 and 192.168.0.0/16 come late: the next Wi-Fi or VPN is likely to use them.
func pools() []netip.Prefix {
	return []netip.Prefix{
		prefix("10.208.0.0", 12), prefix("172.24.0.0", 13), prefix("10.0.0.0", 8), prefix("172.16.0.0", 12),
		prefix("198.18.0.0", 15), prefix("100.64.0.0", 10), prefix("192.168.0.0", 16),
	}
}

func prefix(address string, bits int) netip.Prefix {
	return netip.PrefixFrom(netip.MustParseAddr(address), bits)
}
