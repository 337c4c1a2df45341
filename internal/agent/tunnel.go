package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"raftup.dev/raftup/internal/component"
	"raftup.dev/raftup/internal/disk"
	"raftup.dev/raftup/internal/netns"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/nodefs"
	"raftup.dev/raftup/internal/rpc"
	"raftup.dev/raftup/internal/spec"
)

const siteFormat = 1

// storedSite lets a site's machines find each other while the hub is away.
type storedSite struct {
	FormatVersion int           `json:"formatVersion"`
	Peers         []tunnel.Peer `json:"peers"`
}

// uplink is an enrolled machine's way into the cluster. A sandbox has the keeper's bridge instead.
type uplink struct {
	node      component.Node
	namespace *netns.Namespace
	tunnel    *tunnel.Tunnel

	mu   sync.Mutex
	site []tunnel.Peer
}

// connect comes before every service, whose packets would otherwise take the machine's default route.
func connect(ctx context.Context, node component.Node) (*uplink, error) {
	key, err := tunnel.LoadKey(nodefs.TunnelKeyFile)
	if err != nil {
		return nil, err
	}
	u := &uplink{node: node}
	if stored, err := disk.ReadJSON[storedSite](nodefs.SiteFile, siteFormat); err == nil {
		u.site = stored.Peers
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if u.namespace, err = netns.Open("/proc/thread-self/ns/net"); err != nil {
		return nil, err
	}
	if u.tunnel, err = tunnel.Open(tunnel.Config{
		Namespace: u.namespace, Key: key, Port: spec.TunnelPort, Token: node.Tunnel.Token, Source: node.Address, MTU: node.Tunnel.Hub.MTU,
	}); err != nil {
		return nil, err
	}
	if err := errors.Join(tunnel.SetUpMachine(node.Network, node.Node), routePods(ctx, node)); err != nil {
		return nil, err
	}
	return u, u.setPeers(u.site)
}

func (u *uplink) setPeers(site []tunnel.Peer) error {
	return u.tunnel.SetPeers(append([]tunnel.Peer{u.node.Tunnel.Hub}, site...))
}

// routePods lets pods out through the machine's own network, under its address.
func routePods(ctx context.Context, node component.Node) error {
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	nft := exec.CommandContext(ctx, "nft", "-f", "-")
	nft.Stdin = strings.NewReader(fmt.Sprintf(`table ip %[1]s
delete table ip %[1]s
table ip %[1]s {
	chain outbound { type nat hook postrouting priority 100; ip saddr %[2]s ip daddr != { %[3]s, %[4]s, %[5]s } masquerade; }
}
`, nodefs.FirewallTable, node.PodRange, node.Network.Nodes, node.Network.Pods, node.Network.Services))
	if output, err := nft.CombinedOutput(); err != nil {
		return fmt.Errorf("add the pods' NAT rule (%w): %s", err, output)
	}
	return nil
}

func (u *uplink) handle(mux *http.ServeMux) {
	tunnel.SyncSite.Handle(mux, func(_ context.Context, site []tunnel.Peer) (rpc.Nothing, error) {
		return rpc.Nothing{}, u.syncSite(site)
	})
	tunnel.Echo.Handle(mux, func(_ context.Context, data []byte) ([]byte, error) { return data, nil })
	tunnel.CheckDNS.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (rpc.Nothing, error) {
		return rpc.Nothing{}, resolver.CheckClusterDNS(ctx, u.namespace, u.node.Network)
	})
}

// syncSite sets the routes each time, which brings back any that something else removed.
func (u *uplink) syncSite(site []tunnel.Peer) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err := u.setPeers(site); err != nil || slices.EqualFunc(site, u.site, tunnel.Peer.Equal) {
		return err
	}
	if err := disk.WriteJSON(nodefs.SiteFile, storedSite{siteFormat, site}); err != nil {
		return err
	}
	u.site = site
	return nil
}
