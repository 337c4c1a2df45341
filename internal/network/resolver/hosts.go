package resolver

import (
	"net/netip"
	"os"
	"slices"
	"strings"
)

// Config says where the resolver finds the names that it knows.
type Config struct {
	// ResolvConf and HostsFile are read for each query, since laptops change networks.
	ResolvConf, HostsFile string
	// Node returns the address of the node with that name, or the zero one.
	Node func(name string) netip.Addr
}

// OfHost takes the host's own files.
func OfHost(node func(name string) netip.Addr) Config {
	return Config{ResolvConf: "/etc/resolv.conf", HostsFile: "/etc/hosts", Node: node}
}

// entries returns the words of each line of one of those files. A missing file has none.
func entries(path string) (lines [][]string) {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		if words := strings.Fields(line); len(words) >= 2 {
			lines = append(lines, words)
		}
	}
	return lines
}

// addressesOf returns the IPv4 addresses that a name has among the nodes, or else in the hosts file.
func (c Config) addressesOf(name string) (addresses []netip.Addr) {
	if address := c.Node(name); address.IsValid() {
		return []netip.Addr{address}
	}
	for _, words := range entries(c.HostsFile) {
		address, err := netip.ParseAddr(words[0])
		named := slices.ContainsFunc(words[1:], func(listed string) bool { return strings.EqualFold(strings.TrimSuffix(listed, "."), name) })
		if err == nil && address.Is4() && named {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// SearchDomains lists those of the last line that has any, as the C library does.
func (c Config) SearchDomains() (domains []string) {
	for _, words := range entries(c.ResolvConf) {
		if words[0] == "search" || words[0] == "domain" {
			domains = slices.DeleteFunc(words[1:], func(domain string) bool { return domain == "." })
		}
	}
	return domains
}
