package spec

import (
	"fmt"
	"net/netip"
	"strings"
)

// PortSelector picks published ports. A zero Address or NodePort matches any.
type PortSelector struct {
	Address            netip.Addr
	HostPort, NodePort uint16
	Protocol           Protocol
}

// ParsePortSelector reads [IP:]HOST[:NODE][/udp], so a port can be named as it was added.
func ParsePortSelector(text string) (PortSelector, error) {
	full := strings.TrimSpace(text)
	numbers, _, _ := strings.Cut(full, "/")
	hasNodePort := strings.Contains(numbers, ":")
	if _, err := netip.ParseAddrPort(strings.Replace(numbers, "localhost", "127.0.0.1", 1)); err == nil {
		// parsePort takes an address only before two ports.
		full, hasNodePort = numbers+":1"+full[len(numbers):], false
	}
	port, err := parsePort(full)
	if err != nil {
		return PortSelector{}, fmt.Errorf("port %q: %w; write [IP:]HOST[/udp], such as 8080", text, err)
	}
	selector := PortSelector{HostPort: port.HostPort, Protocol: port.Protocol}
	if strings.Count(full, ":") > 1 {
		selector.Address = port.Address
	}
	if hasNodePort {
		selector.NodePort = port.NodePort
	}
	return selector, nil
}

// Matches reports whether the selector picks the port.
func (s PortSelector) Matches(port Port) bool {
	return port.HostPort == s.HostPort && port.Protocol == s.Protocol &&
		(!s.Address.IsValid() || port.Address == s.Address) && (s.NodePort == 0 || port.NodePort == s.NodePort)
}

func (s PortSelector) String() string {
	text := fmt.Sprint(s.HostPort)
	if s.Address.IsValid() {
		text = netip.AddrPortFrom(s.Address, s.HostPort).String()
	}
	if s.NodePort != 0 {
		text += fmt.Sprint(":", s.NodePort)
	}
	return text + "/" + string(s.Protocol)
}
