package policy

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
)

// span is a run of ports or of IPv4 addresses, with both its ends.
type span struct{ first, last int64 }

func numberOf(address netip.Addr) int64 { return int64(binary.BigEndian.Uint32(address.AsSlice())) }

func addressOf(number int64) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(number))))
}

// spansOf leaves out what is not an IPv4 range.
func spansOf(cidrs ...string) (spans []span) {
	for _, cidr := range cidrs {
		if block := blockOf(cidr); block.IsValid() {
			first := numberOf(block.Addr())
			spans = append(spans, span{first, first + 1<<(32-block.Bits()) - 1})
		}
	}
	return spans
}

// merged sorts spans and joins those that touch, since nftables refuses overlaps.
func merged(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.first <= joined[last].last+1 {
			joined[last].last = max(joined[last].last, next.last)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

func (s span) without(holes []span) (rest []span) {
	for _, hole := range merged(holes) {
		if before := (span{s.first, min(s.last, hole.first-1)}); before.first <= before.last {
			rest = append(rest, before)
		}
		s.first = max(s.first, hole.last+1)
	}
	if s.first <= s.last {
		rest = append(rest, s)
	}
	return rest
}
