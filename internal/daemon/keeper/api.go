package keeper

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/network/balancer"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// newAPIBalancer leads to every control plane that is not stopped, machines too. Its Connect reaches a healthy API server.
func (k *keeper) newAPIBalancer() (*balancer.Balancer, error) {
	certificate, err := reach.Cluster{Authority: k.authority}.Certificate(pki.Subject{User: identity.Keeper})
	return balancer.OfAPI(balancer.Servers{
		Port: nodefs.APIPort, Dial: k.hub.Dial,
		TLS: &tls.Config{RootCAs: k.authority.Pool(), Certificates: []tls.Certificate{certificate}},
		Addresses: func() (addresses []netip.Addr) {
			// An only one still serves while its pods end.
			cluster := k.cluster()
			for _, node := range cluster.ControlPlanes() {
				// After a restore, machines may serve the earlier data until they are told.
				isStale := cluster.Machine(node.Name) != nil && len(cluster.WithRole(spec.ControlPlane)) > 0 && k.isAhead()
				if !isStale && (!node.Stopped || !cluster.Replicated) {
					addresses = append(addresses, node.Address)
				}
			}
			return addresses
		},
	}), err
}

// dialPublished opens the far side of one of the host's ports.
func (k *keeper) dialPublished(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	if to.Addr() != forward.AnyControlPlane() {
		return k.hub.Dial(ctx, network, to)
	}
	if ranked := k.api.Ranked(); len(ranked) > 0 && (to.Port() != nodefs.APIPort || network != string(spec.TCP)) {
		return k.hub.Dial(ctx, network, netip.AddrPortFrom(ranked[0].Addr(), to.Port()))
	}
	return k.api.Connect(ctx)
}

// balanceAPI also serves the API on the hub's loopback, for `raftup exec`.
func (k *keeper) balanceAPI(ctx context.Context) error {
	ports := forward.NewSetIn(k.hub, k.api.Forward)
	defer ports.Close()
	if err := ports.Apply([]forward.Rule{{Protocol: spec.TCP, Listen: nodefs.OnLoopback(nodefs.LocalAPIPort)}}); err != nil {
		return err
	}
	routed := firstSandbox(k.cluster())
	service.Run(ctx, service.Service{Name: "checks of the API servers", Run: k.api.Run}, service.Every(time.Second, "route to Services", func(context.Context) error {
		best := k.serviceRouter()
		if best == routed || !best.IsValid() {
			return nil
		} else if err := bridge.RouteServices(k.hub, k.cluster().Network, best); err != nil {
			return err
		}
		routed = best
		return nil
	}))
	return nil
}

// serviceRouter is the sandbox whose kube-proxy serves the hub: the healthiest control plane, or else any.
func (k *keeper) serviceRouter() netip.Addr {
	started := k.cluster().Started()
	for _, server := range k.api.Ranked() {
		if slices.ContainsFunc(started, func(node spec.Node) bool { return node.Address == server.Addr() }) {
			return server.Addr()
		}
	}
	return firstSandbox(k.cluster())
}

// firstSandbox is invalid if none runs.
func firstSandbox(cluster *spec.Cluster) netip.Addr {
	if started := cluster.Started(); len(started) > 0 {
		return started[0].Address
	}
	return netip.Addr{}
}
