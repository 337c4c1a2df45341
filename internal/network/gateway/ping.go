package gateway

import (
	"errors"
	"hash/maphash"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"raftup.dev/raftup/internal/network/forward"
)

// forwardPing sends an echo request from a socket of the host's. It drops other ICMP, and fragments.
func (u *uplink) forwardPing(packet header.IPv4) {
	echo := header.ICMPv4(packet.Payload())
	if packet.More() || packet.FragmentOffset() != 0 || len(echo) < header.ICMPv4MinimumSize || echo.Type() != header.ICMPv4Echo {
		return
	}
	ends := endpoints{
		inside:  netip.AddrPortFrom(toAddr(packet.SourceAddress()), echo.Ident()),
		outside: netip.AddrPortFrom(toAddr(packet.DestinationAddress()), 0),
	}
	request := slices.Clone(echo)
	request.SetIdentWithChecksumUpdate(u.outsideIdentifier(ends))
	if err := u.pings.Send(ends, request, func() (forward.Flow, error) { return u.openPing(ends) }); err != nil {
		u.reject(packet, header.ICMPv4HostUnreachable)
	}
}

// outsideIdentifier keeps apart the pings of pods, which often use the same small process ID.
func (u *uplink) outsideIdentifier(ends endpoints) uint16 {
	return uint16(maphash.Comparable(u.seed, ends.inside))
}

// openPing needs two kinds of socket: only root has raw ones, and ping sockets are off on some hosts, even for root.
func (u *uplink) openPing(ends endpoints) (forward.Flow, error) {
	raw, err := net.DialIP("ip4:1", nil, &net.IPAddr{IP: ends.outside.Addr().AsSlice()})
	if errors.Is(err, os.ErrPermission) {
		// The kernel sets the identifier, and passes on only the answers that have it.
		outside, err := dialPingSocket(ends.outside.Addr())
		return forward.Flow{Target: outside, Answer: func(echo []byte) { u.answerPing(ends, echo) }}, err
	}
	// A raw socket gets every ICMP packet that the address sends to the host.
	return forward.Flow{Target: raw, Answer: func(answer []byte) {
		if packet := header.IPv4(answer); packet.IsValid(len(answer)) {
			if echo := header.ICMPv4(packet.Payload()); len(echo) >= header.ICMPv4MinimumSize && echo.Ident() == u.outsideIdentifier(ends) {
				u.answerPing(ends, echo)
			}
		}
	}}, err
}

func dialPingSocket(to netip.Addr) (net.Conn, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.IPPROTO_ICMP)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "ping")
	defer socket.Close()
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: to.As4()}); err != nil {
		return nil, err
	}
	return net.FileConn(socket)
}

func (u *uplink) answerPing(ends endpoints, echo header.ICMPv4) {
	if len(echo) < header.ICMPv4MinimumSize || echo.Type() != header.ICMPv4EchoReply {
		return
	}
	echo.SetIdentWithChecksumUpdate(ends.inside.Port())
	u.sendIP(header.ICMPv4ProtocolNumber, ends.outside.Addr(), ends.inside.Addr(), echo, nil)
}
