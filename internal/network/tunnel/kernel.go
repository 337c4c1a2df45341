package tunnel

import (
	"errors"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

var errNoKernel = errors.New("the kernel has no WireGuard")

// kernel is Linux's own WireGuard.
type kernel struct {
	config Config
	client *wgctrl.Client
}

// InKernel reports whether a tunnel here would be the kernel's.
func InKernel() bool {
	scratch, err := netns.New()
	if err != nil {
		return false
	}
	defer scratch.Close()
	return scratch.Do(func() error { return addKernelLink(scratch) }) == nil
}

// addKernelLink asks from the calling thread's namespace, which is then where the interface has its socket.
func addKernelLink(in *netns.Namespace) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.Namespace = Interface, netlink.NsFd(in.FD())
	err := netlink.LinkAdd(&netlink.Wireguard{LinkAttrs: attributes})
	// An ordinary user may not have its socket in the host's namespace.
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EPERM) {
		return errNoKernel
	}
	return err
}

func openKernel(config Config) (wireGuard, error) {
	var existing netlink.Link
	err := config.Namespace.Do(func() (err error) {
		existing, err = netlink.LinkByName(Interface)
		return err
	})
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		err = addKernelLink(config.Namespace)
	} else if err == nil && existing.Type() != "wireguard" {
		err = errNoKernel
	}
	if err != nil {
		return nil, err
	}
	k := &kernel{config: config}
	return k, config.Namespace.Do(func() (err error) {
		k.client, err = wgctrl.New()
		return err
	})
}

func (k *kernel) start(key wgtypes.Key, port int) ([]spec.Peer, error) {
	if err := k.client.ConfigureDevice(Interface, wgtypes.Config{PrivateKey: &key, ListenPort: &port}); err != nil {
		return nil, err
	}
	if err := k.config.Namespace.Do(func() error { return bringUp(k.config.MTU) }); err != nil {
		return nil, err
	}
	device, err := k.client.Device(Interface)
	if err != nil {
		return nil, err
	}
	// With only its key, each is either set anew or removed.
	var left []spec.Peer
	for _, peer := range device.Peers {
		left = append(left, spec.Peer{Key: peer.PublicKey.String()})
	}
	return left, nil
}

func (k *kernel) configure(changes []wgtypes.PeerConfig) error {
	return k.client.ConfigureDevice(Interface, wgtypes.Config{Peers: changes})
}

func (k *kernel) close() { k.client.Close() }
