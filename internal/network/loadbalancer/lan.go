package loadbalancer

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

const reasonSourceHidden = "ClientAddressNotKept"

// LAN gives Services addresses that float between the control planes. kube-proxy serves those on the machine that has them.
// It runs on every control plane, so that each knows the addresses before it takes over.
type LAN struct {
	Client coreclient.CoreV1Interface
	Range  spec.AddressRange
	// Holds is true on the machine that has the addresses. No other writes to the API.
	Holds func() bool
	// Serve is told the addresses that are in use, and the ports to let in for those that are relayed.
	Serve func(addresses []netip.Addr, relayed []forward.Rule)
	// Moved has a value when the machine has gained or lost addresses.
	Moved <-chan struct{}
}

// Run ends with ctx. The addresses stay as they are while the API server is away.
func (l LAN) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	services, synced := watchServices(ctx, l.Client, func(string) { service.Wake(changed) })
	relays := forward.NewSet(func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, to.String())
	})
	defer relays.Close()
	events, reported := newRecorder(ctx, l.Client), map[types.UID][]problem{}
	// A part of the Services would not tell which addresses are free.
	for cache.WaitForCacheSync(ctx.Done(), synced) {
		assignments := assign(ownServices(services), l.Range)
		addresses, relayed := inUse(assignments)
		l.Serve(addresses, relayed)
		if !l.Holds() {
			assignments, relayed = nil, nil
		}
		missing, _ := relays.ApplyExcusing(relayed, relayed) // Each rule is excused.
		reportedNow := map[types.UID][]problem{}
		for _, a := range assignments {
			reportedNow[a.service.UID] = append(a.problems, a.relayProblems(missing)...)
			warn(events, a.service, reportedNow[a.service.UID], reported[a.service.UID])
			if err := publish(ctx, l.Client, a.service, a.ingress()...); err != nil && !apierrors.IsConflict(err) {
				slog.Warn("load balancer will be retried", "service", keyOf(a.service), "error", err)
				break
			}
		}
		reported = reportedNow
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-l.Moved:
		case <-time.After(retryPeriod):
		}
	}
}

// ownServices leaves out those that a class hands to another implementation.
func ownServices(store cache.Store) (services []*corev1.Service) {
	for _, object := range store.List() {
		if service, isService := object.(*corev1.Service); isService && service.Spec.LoadBalancerClass == nil {
			services = append(services, service)
		}
	}
	return services
}

// isRelayed is true where kube-proxy would drop what arrives, unless the machine happened to run one of the Service's pods.
func (a assignment) isRelayed() bool {
	return a.address.IsValid() && a.service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && len(a.service.Spec.LoadBalancerSourceRanges) == 0
}

// inUse waits for an address to be published, since kube-proxy serves it only then.
func inUse(assignments []assignment) (addresses []netip.Addr, relayed []forward.Rule) {
	for _, a := range assignments {
		if !a.address.IsValid() || a.address != publishedAddress(a.service) {
			continue
		}
		addresses = append(addresses, a.address)
		clusterIP, err := netip.ParseAddr(a.service.Spec.ClusterIP)
		for _, port := range a.service.Spec.Ports {
			if a.isRelayed() && err == nil && port.Protocol != corev1.ProtocolSCTP {
				relayed = append(relayed, ruleFor(port, a.address, clusterIP))
			}
		}
	}
	return addresses, relayed
}

func (a assignment) relayProblems(missing error) (problems []problem) {
	if a.service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal || !a.address.IsValid() {
		return nil
	} else if !a.isRelayed() {
		return []problem{{reasonPortUnavailable, "With loadBalancerSourceRanges and externalTrafficPolicy Local, it answers only while the control plane that has the address runs one of its pods: use the policy Cluster"}}
	}
	if missing != nil {
		for line := range strings.Lines(missing.Error()) {
			if strings.Contains(line, "port "+a.address.String()+":") {
				problems = append(problems, problem{reasonPortUnavailable, "On the control plane that has the address, " + strings.TrimSpace(line)})
			}
		}
	}
	return append(problems, problem{reasonSourceHidden, "A control plane relays its connections, so pods do not see the client's address: for that, use the Service's node port"})
}

func (a assignment) ingress() []corev1.LoadBalancerIngress {
	if !a.address.IsValid() {
		return nil
	}
	mode := corev1.LoadBalancerIPModeVIP
	if a.isRelayed() {
		mode = corev1.LoadBalancerIPModeProxy
	}
	return []corev1.LoadBalancerIngress{{IP: a.address.String(), IPMode: &mode}}
}
