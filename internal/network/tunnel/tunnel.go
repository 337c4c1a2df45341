// Package tunnel joins enrolled machines to a cluster's hub with WireGuard:
// the kernel's where there is one, and otherwise wireguard-go.
package tunnel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

// Interface is the tunnel's name, in the hub and on a machine.
const Interface = "raftup0"

// keepalive holds a NAT's mapping open, and announces a changed address.
const keepalive = 10 * time.Second

// Config describes one end.
type Config struct {
	// Namespace holds the interface. The UDP socket is in the process's own.
	Namespace *netns.Namespace
	Key       Key
	Port      uint16
	// Source is the address of this end's own connections through the tunnel.
	Source netip.Addr
	MTU    int
	// Token is what wireguard-go answers probes to. The kernel's WireGuard needs AnswerBeside.
	Token Token
}

// Tunnel is one open end. Its interface and routes outlast the process, so that
// while it restarts no packet takes a default route. The kernel's WireGuard carries them on.
type Tunnel struct {
	config Config
	device wireGuard

	mu    sync.Mutex
	peers []spec.Peer
}

// wireGuard is one of the two implementations.
type wireGuard interface {
	configure([]wgtypes.PeerConfig) error
	// start listens, and returns the peers that an earlier process has left.
	start(key wgtypes.Key, port int) ([]spec.Peer, error)
	close()
}

// Open makes or adopts the interface, and listens.
func Open(config Config) (*Tunnel, error) {
	t := &Tunnel{config: config}
	var err error
	if t.device, err = openKernel(config); errors.Is(err, errNoKernel) {
		t.device, err = openUserSpace(config)
	}
	if err != nil {
		return nil, fmt.Errorf("make the interface %s: %w", Interface, err)
	}
	if t.peers, err = t.device.start(wgtypes.Key(config.Key.private.Bytes()), int(config.Port)); err != nil {
		t.Close()
		return nil, fmt.Errorf("listen for WireGuard on UDP port %d: %w", config.Port, err)
	}
	return t, nil
}

// Close lets go of the tunnel. Only RemoveInterface is sure to end it.
func (t *Tunnel) Close() { t.device.close() }

// SetPeers replaces the peers and their routes. Unchanged peers keep their sessions and learnt endpoints.
// One without a key gets only its routes, which keep its ranges off the default route.
func (t *Tunnel) SetPeers(peers []spec.Peer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	keyed := slices.DeleteFunc(slices.Clone(peers), func(peer spec.Peer) bool { return peer.Key == "" })
	changes, err := changesBetween(t.peers, keyed)
	if err != nil {
		return err
	}
	if err := t.device.configure(changes); err != nil {
		return fmt.Errorf("set WireGuard's peers: %w", err)
	}
	t.peers = keyed
	return t.config.Namespace.Do(func() error { return setRoutes(peers, t.config.Source) })
}

func changesBetween(before, after []spec.Peer) ([]wgtypes.PeerConfig, error) {
	var changes []wgtypes.PeerConfig
	for _, peer := range before {
		if !slices.ContainsFunc(after, func(other spec.Peer) bool { return other.Key == peer.Key }) {
			key, _ := parseKey(peer.Key) // It was checked when it was added.
			changes = append(changes, wgtypes.PeerConfig{PublicKey: key, Remove: true})
		}
	}
	for _, peer := range after {
		if slices.ContainsFunc(before, peer.Equal) {
			continue
		}
		key, err := parseKey(peer.Key)
		if err != nil {
			return nil, err
		}
		change := wgtypes.PeerConfig{PublicKey: key, PersistentKeepaliveInterval: new(keepalive), ReplaceAllowedIPs: true}
		if peer.Endpoint.IsValid() {
			change.Endpoint = net.UDPAddrFromAddrPort(peer.Endpoint)
		}
		for _, allowed := range peer.Ranges {
			change.AllowedIPs = append(change.AllowedIPs, *ipNet(allowed))
		}
		changes = append(changes, change)
	}
	return changes, nil
}
