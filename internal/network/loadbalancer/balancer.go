package loadbalancer

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

// Reasons of warning events. The first three also mark a port in the Service's status.
const (
	reasonPortUnavailable     = "HostPortUnavailable"
	reasonPortNeedsRoot       = "HostPortNeedsRoot"
	reasonProtocolUnsupported = "ProtocolUnsupported"
	reasonAddressUnavailable  = "AddressUnavailable"
)

// problem is a way in which a Service's load balancer falls short of what it asks.
type problem struct{ reason, message string }

// balancer is one Service's address and listeners on the host.
type balancer struct {
	cluster string
	// name is unique on the machine.
	name     string
	lease    *lease
	ports    *forward.Set
	reported []problem
}

// update makes the host serve as much of the Service as it can.
func (b *balancer) update(service *corev1.Service) (corev1.LoadBalancerIngress, []problem, error) {
	problems := b.takeRequestedAddress(service.Spec.LoadBalancerIP)
	if err := b.ensureAddress(service.Status.LoadBalancer); err != nil {
		return corev1.LoadBalancerIngress{}, nil, err
	}
	failures, err := b.listen(service)
	if err != nil {
		return corev1.LoadBalancerIngress{}, nil, err
	}
	// In VIP mode, kube-proxy serves the address to pods and nodes.
	ingress := corev1.LoadBalancerIngress{IP: b.lease.address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)}
	for index, port := range service.Spec.Ports {
		status := corev1.PortStatus{Port: port.Port, Protocol: port.Protocol}
		if failure, failed := failures[index]; failed {
			status.Error = &failure.reason
			problems = append(problems, failure)
		}
		ingress.Ports = append(ingress.Ports, status)
	}
	return ingress, problems, nil
}

func (b *balancer) takeRequestedAddress(requested string) []problem {
	if requested == "" || b.lease != nil && b.lease.address.String() == requested {
		return nil
	}
	address, _ := netip.ParseAddr(requested) // acquire refuses the zero address.
	lease, err := acquire(address)
	if err != nil {
		return []problem{{reasonAddressUnavailable, fmt.Sprintf("Using another address than loadBalancerIP %.50q: %v", requested, err)}}
	}
	b.lease.release()
	b.lease = lease
	return nil
}

// ensureAddress prefers the address that the Service had before a restart.
func (b *balancer) ensureAddress(status corev1.LoadBalancerStatus) (err error) {
	if b.lease == nil && len(status.Ingress) > 0 {
		if previous, _ := netip.ParseAddr(status.Ingress[0].IP); isOwn(b.name, previous) {
			b.lease, _ = acquire(previous)
		}
	}
	if b.lease == nil {
		b.lease, err = acquireFor(b.name)
	}
	return err
}

// listen opens the ports that it can, and returns the others by their index in the Service.
// It forwards to the cluster IP, which works under either externalTrafficPolicy.
func (b *balancer) listen(service *corev1.Service) (map[int]problem, error) {
	clusterIP, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil {
		return nil, fmt.Errorf("the Service has no cluster IP: %w", err)
	}
	failures := map[int]problem{}
	indexes := map[forward.Rule]int{}
	var rules []forward.Rule
	for index, port := range service.Spec.Ports {
		if port.Protocol == corev1.ProtocolSCTP {
			failures[index] = problem{reasonProtocolUnsupported, fmt.Sprintf("Port %d works only inside the cluster: the host forwards no SCTP", port.Port)}
			continue
		}
		rule := ruleFor(port, b.lease.address, clusterIP)
		rules, indexes[rule] = append(rules, rule), index
	}
	for {
		var failed *forward.ListenError
		if err := b.ports.Apply(rules); !errors.As(err, &failed) {
			return failures, err
		}
		index := indexes[failed.Rule]
		failures[index] = problem{reasonPortUnavailable, "Reachable only inside the cluster, because on the host " + failed.Error()}
		if errors.Is(failed, syscall.EACCES) {
			failures[index] = problem{reasonPortNeedsRoot, explainRootOnly(service.Spec.Ports[index], b.cluster)}
		}
		rules = slices.DeleteFunc(rules, func(rule forward.Rule) bool { return rule == failed.Rule })
	}
}

func ruleFor(port corev1.ServicePort, address, clusterIP netip.Addr) forward.Rule {
	return forward.Rule{
		Protocol: spec.Protocol(strings.ToLower(string(port.Protocol))),
		Listen:   netip.AddrPortFrom(address, uint16(port.Port)),
		Target:   netip.AddrPortFrom(clusterIP, uint16(port.Port)),
	}
}

func (b *balancer) close() {
	b.ports.Close()
	b.lease.release()
}
