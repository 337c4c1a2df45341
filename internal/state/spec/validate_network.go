package spec

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	largestRangeBits = 8
	// smallestServiceRangeBits still holds the DNS Service's address.
	smallestServiceRangeBits = 28
	largestNodePodBits       = 20
	// unusableAddresses are a range's first and last, and its gateway.
	unusableAddresses = 3
)

// ParseRange reads an IPv4 range such as 10.244.0.0/16.
func ParseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if strings.Contains(text, ":") {
		return netip.Prefix{}, fmt.Errorf("range %q: IPv6 is not supported; give one IPv4 range", text)
	} else if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not a range such as 10.244.0.0/16", text)
	}
	return prefix.Masked(), nil
}

func (n Network) validateFor(nodes int) error {
	if n.nodePodBits() > NodePodRangeBits || n.nodePodBits() < largestNodePodBits {
		return fmt.Errorf("a node has room for at most %d pods: lower its --max-pods", 1<<(32-largestNodePodBits)-unusableAddresses)
	}
	ranges := []struct {
		name     string
		prefix   netip.Prefix
		smallest int
	}{
		{"node", n.Nodes, NodeRangeBits},
		{"pod", n.Pods, n.nodePodBits() - bits.Len(uint(max(nodes, 1)-1))},
		{"Service", n.Services, smallestServiceRangeBits},
	}
	for i, r := range ranges {
		if !r.prefix.IsValid() {
			continue
		}
		if err := validateRange(r.prefix, r.smallest); err != nil {
			return fmt.Errorf("the %s range %s %w", r.name, r.prefix, err)
		}
		for _, other := range ranges[:i] {
			if other.prefix.Overlaps(r.prefix) {
				return fmt.Errorf("the %s range %s overlaps the %s range %s: move one of them", r.name, r.prefix, other.name, other.prefix)
			}
		}
	}
	if n.Domain != "" && len(validation.IsDNS1123Subdomain(n.Domain)) > 0 {
		return fmt.Errorf("the cluster's domain %q is not a lower-case DNS name such as %s", n.Domain, DefaultDomain)
	}
	return each(n.DNSSearch, func(domain string) error {
		if len(validation.IsDNS1123SubdomainWithUnderscore(strings.ToLower(strings.TrimSuffix(domain, ".")))) > 0 {
			return fmt.Errorf("the search domain %q is not a DNS name", domain)
		}
		return nil
	})
}

func validateRange(prefix netip.Prefix, smallest int) error {
	switch {
	case !prefix.Addr().Is4():
		return errors.New("is IPv6, which is not supported")
	case prefix != prefix.Masked():
		return fmt.Errorf("does not start at its first address: write %s", prefix.Masked())
	case prefix.Bits() > smallest:
		return fmt.Errorf("is too small for this cluster: use a /%d or larger", smallest)
	case prefix.Bits() < largestRangeBits:
		return fmt.Errorf("is too large: use a /%d or smaller", largestRangeBits)
	}
	for _, special := range []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"} {
		if netip.MustParsePrefix(special).Overlaps(prefix) {
			return fmt.Errorf("overlaps %s, which cannot be routed: use a private range", special)
		}
	}
	return nil
}
