// Package tunnel joins enrolled machines to a cluster's hub with WireGuard.
package tunnel

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"raftup.dev/raftup/internal/netns"
)

// Interface is the tunnel's name, in the hub and on a machine.
const Interface = "raftup0"

// keepaliveSeconds holds a NAT's mapping open, and announces a changed address.
const keepaliveSeconds = 10

// Peer is another end of the tunnel.
type Peer struct {
	Key string `json:"key"`
	// Endpoint is only where to try first. WireGuard follows the peer's packets from then on.
	Endpoint netip.AddrPort `json:"endpoint,omitzero"`
	Ranges   []netip.Prefix `json:"ranges"`
	MTU      int            `json:"mtu"`
}

// Equal reports whether two peers are the same in every field.
func (p Peer) Equal(other Peer) bool {
	return p.Key == other.Key && p.Endpoint == other.Endpoint && p.MTU == other.MTU && slices.Equal(p.Ranges, other.Ranges)
}

// Config describes one end.
type Config struct {
	// Namespace holds the interface. The UDP socket is in the process's own.
	Namespace *netns.Namespace
	Key       Key
	Port      uint16
	Token     Token
	// Source is the address of this end's own connections through the tunnel.
	Source netip.Addr
	MTU    int
}

// Tunnel is one open end. Its interface and routes outlast the process, so that
// while it restarts packets are dropped, and not sent along a default route.
type Tunnel struct {
	config Config
	device *device.Device

	mu    sync.Mutex
	peers []Peer
}

// fixedMTU keeps wireguard-go from asking for the interface in the wrong namespace.
type fixedMTU struct {
	tun.Device
	mtu int
}

func (d fixedMTU) MTU() (int, error) { return d.mtu, nil }

// Open makes or adopts the interface, and listens with no peers.
func Open(config Config) (*Tunnel, error) {
	var packets tun.Device
	if err := config.Namespace.Do(func() (err error) {
		packets, err = openInterface(config.MTU)
		return err
	}); err != nil {
		return nil, fmt.Errorf("make the interface %s: %w", Interface, err)
	}
	// Its errors are about single packets, such as each one sent while a link is down.
	log := &device.Logger{Verbosef: device.DiscardLogf, Errorf: func(format string, args ...any) { slog.Debug(fmt.Sprintf(format, args...)) }}
	t := &Tunnel{config: config, device: device.NewDevice(fixedMTU{packets, config.MTU}, answeringBind{conn.NewDefaultBind(), config.Token}, log)}
	err := t.device.IpcSet(fmt.Sprintf("private_key=%x\nlisten_port=%d\n", config.Key.private.Bytes(), config.Port))
	if err == nil {
		err = t.device.Up()
	}
	if err != nil {
		t.Close()
		return nil, fmt.Errorf("listen for WireGuard on UDP port %d: %w", config.Port, err)
	}
	return t, nil
}

func openInterface(mtu int) (tun.Device, error) {
	request, err := unix.NewIfreq(Interface)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err == nil {
		err = errors.Join(unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1), bringUp(mtu))
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	packets, _, err := tun.CreateUnmonitoredTUNFromFD(fd)
	return packets, err
}

// Close stops listening. The interface stays: see RemoveInterface.
func (t *Tunnel) Close() { t.device.Close() }

// SetPeers replaces the peers and their routes. Unchanged peers keep their sessions and learnt endpoints.
func (t *Tunnel) SetPeers(peers []Peer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes, err := describeChanges(t.peers, peers)
	if err != nil {
		return err
	}
	if err := t.device.IpcSet(changes); err != nil {
		return fmt.Errorf("set WireGuard's peers: %w", err)
	}
	t.peers = slices.Clone(peers)
	return t.config.Namespace.Do(func() error { return setRoutes(peers, t.config.Source) })
}

// describeChanges speaks WireGuard's configuration protocol.
func describeChanges(before, after []Peer) (string, error) {
	var text strings.Builder
	for _, peer := range before {
		if !slices.ContainsFunc(after, func(other Peer) bool { return other.Key == peer.Key }) {
			key, _ := hexKey(peer.Key) // It was checked when it was added.
			fmt.Fprintf(&text, "public_key=%s\nremove=true\n", key)
		}
	}
	for _, peer := range after {
		if slices.ContainsFunc(before, peer.Equal) {
			continue
		}
		key, err := hexKey(peer.Key)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "public_key=%s\npersistent_keepalive_interval=%d\nreplace_allowed_ips=true\n", key, keepaliveSeconds)
		if peer.Endpoint.IsValid() {
			fmt.Fprintf(&text, "endpoint=%s\n", peer.Endpoint)
		}
		for _, allowed := range peer.Ranges {
			fmt.Fprintf(&text, "allowed_ip=%s\n", allowed)
		}
	}
	return text.String(), nil
}
