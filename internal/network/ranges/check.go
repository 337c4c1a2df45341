package ranges

import (
	"fmt"
	"net/netip"

	"raftup.dev/raftup/internal/state/spec"
)

// Check fails if one of a cluster's ranges overlaps a route of this machine.
func Check(network spec.Network) error {
	routes, err := hostRoutes()
	if err != nil {
		return fmt.Errorf("read the machine's routes: %w", err)
	}
	for _, own := range []netip.Prefix{network.Nodes, network.Pods, network.Services} {
		if route, overlaps := overlap(own, routes); overlaps {
			return fmt.Errorf("the cluster's range %s overlaps %s", own, route.owner)
		}
	}
	return nil
}
