package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

// AddPorts publishes all of the ports or none, on a running or stopped cluster.
// A port that is published in just that way already is left as it is.
func (c *Cluster) AddPorts(ctx context.Context, ports []spec.Port) error {
	return c.update(ctx, func(cluster *spec.Cluster) error {
		existing := len(cluster.Ports)
		for _, port := range ports {
			same := func(other spec.Port) bool { return withNode(cluster, other) == withNode(cluster, port) }
			if !slices.ContainsFunc(cluster.Ports, same) {
				cluster.Ports = append(cluster.Ports, port)
			}
		}
		if err := cluster.Validate(); err != nil {
			return err
		}
		// The keeper would find this out too, but a stopped cluster has none.
		for _, port := range cluster.Ports[existing:] {
			if err := forward.CheckFree(forward.Rule{Protocol: port.Protocol, Listen: netip.AddrPortFrom(port.Address, port.HostPort)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// RemovePorts closes the selected ports and their connections, and returns them.
// If a selector matches none, nothing changes.
func (c *Cluster) RemovePorts(ctx context.Context, selectors []spec.PortSelector) ([]spec.Port, error) {
	for _, selector := range selectors {
		if !slices.ContainsFunc(c.Spec.Ports, selector.Matches) {
			return nil, fmt.Errorf("cluster %[1]q does not publish %[2]s: see `raftup port list --name %[1]s`", c.Spec.Name, selector)
		}
	}
	var kept, removed []spec.Port
	for _, port := range c.Spec.Ports {
		if slices.ContainsFunc(selectors, func(selector spec.PortSelector) bool { return selector.Matches(port) }) {
			removed = append(removed, port)
		} else {
			kept = append(kept, port)
		}
	}
	return removed, c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Ports = kept
		return nil
	})
}

// checkStoredPorts lets a cluster start without a published port whose address
// has gone, as on a laptop in another network. The keeper opens it when that is back.
func (c *Cluster) checkStoredPorts() error {
	for index, rule := range forward.RulesOf(c.Spec) {
		err, isAPI := forward.CheckFree(rule), index == 0
		switch gone := errors.Is(err, syscall.EADDRNOTAVAIL); {
		case gone && isAPI:
			return fmt.Errorf("the API listens on %[1]s, which this machine no longer has: add it again, if need be with `ip address add %[1]s dev lo`", rule.Listen.Addr())
		case gone:
			c.report.Warnf("port %s/%s stays closed until this machine has that address again", rule.Listen, rule.Protocol)
		case errors.Is(err, syscall.EACCES) && !isAPI:
			c.report.Warnf("port %s/%s stays closed until you %s", rule.Listen, rule.Protocol, forward.AllowLowPort(rule.Listen.Port()))
		case err != nil:
			return err
		}
	}
	return nil
}

// Ports lists a cluster's published ports, each with its node named.
func Ports(cluster *spec.Cluster) []spec.Port {
	ports := make([]spec.Port, len(cluster.Ports))
	for i, port := range cluster.Ports {
		ports[i] = withNode(cluster, port)
	}
	return ports
}

func withNode(cluster *spec.Cluster, port spec.Port) spec.Port {
	if port.Node == "" {
		port.Node = cluster.ControlPlane().Name
	}
	return port
}
