package ranges

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// catchAllBits is the prefix length below which a route counts as a default
// route. VPNs override the real one with 0.0.0.0/1 and 128.0.0.0/1.
const catchAllBits = 8

// hostRoutes lists the IPv4 destinations of every routing table.
func hostRoutes() ([]claim, error) {
	routes, err := dumpRoutes()
	if err != nil {
		return nil, err
	}
	names := interfaceNames()
	var claims []claim
	for _, route := range routes {
		if route.Dst == nil || route.Type == unix.RTN_THROW {
			continue
		}
		address, _ := netip.AddrFromSlice(route.Dst.IP.To4())
		bits, _ := route.Dst.Mask.Size()
		if bits < catchAllBits {
			continue
		}
		destination := netip.PrefixFrom(address, bits)
		owner := "the host's route " + destination.String()
		if name, ok := names[route.LinkIndex]; ok {
			owner += " dev " + name
		}
		if route.Table != unix.RT_TABLE_MAIN {
			owner += fmt.Sprintf(" table %d", route.Table)
		}
		claims = append(claims, claim{destination, owner})
	}
	return claims, nil
}

// dumpRoutes starts again when a route changes during the dump.
func dumpRoutes() (routes []netlink.Route, err error) {
	for range 10 {
		anyTable := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
		routes, err = netlink.RouteListFiltered(netlink.FAMILY_V4, anyTable, netlink.RT_FILTER_TABLE)
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return routes, err
}

// interfaceNames only serves error messages, so a failure leaves it empty.
func interfaceNames() map[int]string {
	names := map[int]string{}
	interfaces, _ := net.Interfaces()
	for _, link := range interfaces {
		names[link.Index] = link.Name
	}
	return names
}
