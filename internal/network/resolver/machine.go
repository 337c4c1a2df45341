package resolver

import (
	"net/netip"
	"slices"
)

// MachineFiles list a machine's resolvers. systemd-resolved has only its stub in the first, and the real ones in the second.
var MachineFiles = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"}

// maxNameservers is as many as the C library and the kubelet take.
const maxNameservers = 3

// ForPods returns the resolvers that pods can reach, from the first of the files that has any.
func ForPods(files ...string) []netip.Addr {
	for _, file := range files {
		servers := slices.DeleteFunc(nameservers(file), func(server netip.Addr) bool {
			return !server.Is4() || server.IsLoopback() || server.IsUnspecified()
		})
		if len(servers) > 0 {
			return servers[:min(len(servers), maxNameservers)]
		}
	}
	return nil
}
