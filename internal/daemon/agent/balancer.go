package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/network/balancer"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// joinHealthPath is outside the join endpoint's limits.
const joinHealthPath = "/healthz"

// balancers lead from the node's loopback to whichever control plane and registry is healthy.
func (a *agent) balancers() []service.Service {
	trusted, _ := pki.LoadPool(component.Credentials.Authority()) // Then all look dead, and all are tried.
	servers := func(addresses func() []netip.Addr, port uint16) balancer.Servers {
		return balancer.Servers{Addresses: addresses, Port: port, TLS: &tls.Config{RootCAs: trusted, GetClientCertificate: showing(identity.ForAgent)},
			Dial: func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, to.String())
			}}
	}
	controlPlanes := func() []netip.Addr { return nearestFirst(a.latest.Load().ControlPlanes, a.node.Address) }
	api := balancer.OfAPI(servers(controlPlanes, nodefs.APIPort))
	services := []service.Service{
		onLoopback("API balancer", api, nodefs.LocalAPIPort),
		onLoopback("join balancer", balancer.OfAnswering(servers(controlPlanes, nodefs.JoinPort), joinHealthPath), nodefs.LocalJoinPort),
		onLoopback("registry balancer", balancer.OfAnswering(servers(func() []netip.Addr { return a.latest.Load().Registries }, nodefs.RegistryPort), "/v2/"), nodefs.LocalRegistryPort),
	}
	if a.node.Tunnel != nil && a.node.Tunnel.LANAddress.IsValid() {
		services = append(services, service.Service{Name: "API on the LAN", Run: func(ctx context.Context) error { return a.serveLAN(ctx, api) }})
	}
	return services
}

// nearestFirst puts a control plane's own address first, and spreads the workers over all.
func nearestFirst(addresses []netip.Addr, own netip.Addr) []netip.Addr {
	first := slices.Index(addresses, own)
	if first < 0 {
		first = int(own.As16()[15]) % max(len(addresses), 1)
	}
	return slices.Concat(addresses[first:], addresses[:first])
}

// showing follows a certificate's renewals, and shows none while the node has none.
func showing(purpose identity.Purpose) func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	return func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if pair, err := pki.LoadPair(component.Credentials.Pair(purpose)); err == nil {
			return pair, nil
		}
		return new(tls.Certificate), nil
	}
}

func onLoopback(name string, to *balancer.Balancer, port uint16) service.Service {
	return service.Service{Name: name, Run: func(ctx context.Context) error {
		ports := forward.NewSet(to.Forward)
		defer ports.Close()
		if err := ports.Apply([]forward.Rule{{Protocol: spec.TCP, Listen: nodefs.OnLoopback(port)}}); err != nil {
			return err
		}
		return to.Run(ctx)
	}}
}

// serveLAN listens at the floating address whether or not this machine holds it, so that it serves as soon as it does.
func (a *agent) serveLAN(ctx context.Context, api *balancer.Balancer) error {
	ports := forward.NewSet(api.Forward)
	defer ports.Close()
	var last record.Record
	var trouble error
	return service.Every(time.Second, "", func(context.Context) error {
		if now, err := a.record.Read(); err == nil {
			// A watch or a shell is authorized only when it begins.
			if now.Cuts != last.Cuts {
				ports.Close()
			}
			last = now
		}
		var rules []forward.Rule
		for _, address := range slices.Compact([]netip.Addr{a.node.Tunnel.LANAddress, last.Cluster().FloatingAPIAddress()}) {
			if address.IsValid() {
				rules = append(rules, forward.Rule{Protocol: spec.TCP, Listen: netip.AddrPortFrom(address, nodefs.APIPort), Floating: true})
			}
		}
		missing, err := ports.ApplyExcusing(rules, rules)
		if err = errors.Join(missing, err); err != nil && trouble == nil {
			slog.Error("cannot serve the API on the LAN", "error", err)
		}
		trouble = err
		return nil
	}).Run(ctx)
}
