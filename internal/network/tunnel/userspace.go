package tunnel

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"raftup.dev/raftup/internal/state/spec"
)

// userSpace is wireguard-go, on a TUN interface.
type userSpace struct{ device *device.Device }

// fixedMTU keeps wireguard-go from asking for the interface in the wrong namespace.
type fixedMTU struct {
	tun.Device
	mtu int
}

func (d fixedMTU) MTU() (int, error) { return d.mtu, nil }

func openUserSpace(config Config) (wireGuard, error) {
	var packets tun.Device
	if err := config.Namespace.Do(func() (err error) {
		packets, err = openTUN(config.MTU)
		return err
	}); err != nil {
		return nil, err
	}
	// Its errors are about single packets, such as each one sent while a link is down.
	log := &device.Logger{Verbosef: device.DiscardLogf, Errorf: func(format string, args ...any) { slog.Debug(fmt.Sprintf(format, args...)) }}
	return userSpace{device.NewDevice(fixedMTU{packets, config.MTU}, answeringBind{conn.NewDefaultBind(), config.Token}, log)}, nil
}

func openTUN(mtu int) (tun.Device, error) {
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

func (u userSpace) start(key wgtypes.Key, port int) ([]spec.Peer, error) {
	if err := u.device.IpcSet(fmt.Sprintf("private_key=%x\nlisten_port=%d\n", key[:], port)); err != nil {
		return nil, err
	}
	return nil, u.device.Up()
}

// configure speaks WireGuard's configuration protocol.
func (u userSpace) configure(changes []wgtypes.PeerConfig) error {
	var text strings.Builder
	for _, peer := range changes {
		fmt.Fprintf(&text, "public_key=%x\n", peer.PublicKey[:])
		if peer.Remove {
			text.WriteString("remove=true\n")
			continue
		}
		fmt.Fprintf(&text, "persistent_keepalive_interval=%.0f\nreplace_allowed_ips=true\n", peer.PersistentKeepaliveInterval.Seconds())
		if peer.Endpoint != nil {
			fmt.Fprintf(&text, "endpoint=%s\n", peer.Endpoint)
		}
		for _, allowed := range peer.AllowedIPs {
			fmt.Fprintf(&text, "allowed_ip=%s\n", &allowed)
		}
	}
	return u.device.IpcSet(text.String())
}

func (u userSpace) close() { u.device.Close() }

// answeringBind answers the probes among WireGuard's packets, which WireGuard itself then drops.
type answeringBind struct {
	conn.Bind
	token Token
}

func (b answeringBind) Open(port uint16) ([]conn.ReceiveFunc, uint16, error) {
	receivers, port, err := b.Bind.Open(port)
	for i, receive := range receivers {
		receivers[i] = func(packets [][]byte, sizes []int, senders []conn.Endpoint) (int, error) {
			count, err := receive(packets, sizes, senders)
			for i := range count {
				if sizes[i] == 0 {
					continue
				}
				if answer := b.token.answer(packets[i][:sizes[i]], senders[i].DstIP()); answer != nil {
					_ = b.Send([][]byte{answer}, senders[i]) // The prober tries again.
				}
			}
			return count, err
		}
	}
	return receivers, port, err
}
