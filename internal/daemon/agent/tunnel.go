package agent

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const forwardingFile = "/proc/sys/net/ipv4/ip_forward"

// uplink is an enrolled machine's way into the cluster. A sandbox has the keeper's bridge instead.
type uplink struct {
	node      component.Node
	namespace *netns.Namespace
	tunnel    *tunnel.Tunnel
	// rulesChanged wakes keepFirewall.
	rulesChanged chan struct{}
	relayed      atomic.Pointer[[]forward.Rule]

	mu   sync.Mutex
	site []spec.Peer
}

// connect comes before every service, whose packets would otherwise take the machine's default route.
func connect(ctx context.Context, node component.Node) (*uplink, error) {
	key, err := tunnel.LoadKey(nodefs.TunnelKeyFile)
	if err != nil {
		return nil, err
	}
	u := &uplink{node: node, rulesChanged: make(chan struct{}, 1)}
	if u.site, err = nodeconfig.LoadPeers(nodefs.SiteFile); err != nil {
		return nil, err
	}
	if u.namespace, err = netns.Open("/proc/thread-self/ns/net"); err != nil {
		return nil, err
	}
	if u.tunnel, err = tunnel.Open(tunnel.Config{
		Namespace: u.namespace, Key: key, Port: spec.TunnelPort, Source: node.Address, MTU: node.Tunnel.Hub.MTU,
	}); err != nil {
		return nil, err
	}
	if err := errors.Join(tunnel.SetUpMachine(node.Network, node.Node), routePods(ctx, node)); err != nil {
		return nil, err
	}
	return u, u.setPeers(u.site)
}

func (u *uplink) setPeers(site []spec.Peer) error {
	return u.tunnel.SetPeers(append([]spec.Peer{u.node.Tunnel.Hub}, site...))
}

// routePods has the rules in place before any packet is forwarded.
func routePods(ctx context.Context, node component.Node) error {
	if err := firewallOf(node).EnsureTable(ctx); err != nil {
		return err
	}
	return os.WriteFile(forwardingFile, []byte("1"), 0)
}

func (u *uplink) handle(mux *http.ServeMux) {
	agentapi.SyncSite.Handle(mux, func(_ context.Context, site []spec.Peer) (rpc.Nothing, error) {
		if u.node.Role == spec.ControlPlane {
			return rpc.Nothing{}, u.mendRoutes() // It goes by its own record.
		}
		return rpc.Nothing{}, u.syncSite(site)
	})
	agentapi.ReadLog.Handle(mux, readLog)
	agentapi.CheckDNS.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (rpc.Nothing, error) {
		return rpc.Nothing{}, resolver.CheckClusterDNS(ctx, u.namespace, u.node.Network)
	})
}

func (u *uplink) mendRoutes() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.setPeers(u.site)
}

// syncSite sets the routes each time, which brings back any that something else removed.
func (u *uplink) syncSite(site []spec.Peer) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err := u.setPeers(site); err != nil || slices.EqualFunc(site, u.site, spec.Peer.Equal) {
		return err
	}
	if err := nodeconfig.SavePeers(nodefs.SiteFile, site); err != nil {
		return err
	}
	u.site = site
	return nil
}
