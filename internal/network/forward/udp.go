package forward

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

type udpServer struct{ *net.UDPConn }

func listenUDP(network string, address netip.AddrPort) (server, error) {
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	// A socket on all addresses must answer from the one that the client wrote to.
	if address.Addr().IsUnspecified() {
		if err := reportDestinations(conn, address.Addr().Is4()); err != nil {
			conn.Close()
			return nil, err
		}
	}
	// Room for bursts. The kernel caps the size without complaint.
	_ = conn.SetReadBuffer(4 << 20)
	return udpServer{conn}, nil
}

// reportDestinations makes each datagram come with a control message which, when
// sent back, sets the answer's source.
func reportDestinations(conn *net.UDPConn, ipv4 bool) error {
	level, option := unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO
	if ipv4 {
		level, option = unix.IPPROTO_IP, unix.IP_PKTINFO
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var optionErr error
	err = raw.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), level, option, 1) })
	return errors.Join(err, optionErr)
}

func (s udpServer) serve(ctx context.Context, connect connector) {
	type sender struct {
		address     netip.AddrPort
		destination string
	}
	flows := NewFlows[sender]()
	defer flows.Close()
	payload := make([]byte, maxDatagram)
	control := make([]byte, unix.CmsgSpace(unix.SizeofInet6Pktinfo))
	for {
		size, controlSize, _, client, err := s.ReadMsgUDPAddrPort(payload, control)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(retryDelay)
			continue
		}
		// As on any network, a datagram that cannot be delivered is dropped.
		_ = flows.Send(sender{client, string(control[:controlSize])}, payload[:size], func() (Flow, error) {
			source := slices.Clone(control[:controlSize])
			target, err := connect(ctx)
			return Flow{Target: target, Answer: func(answer []byte) {
				_, _, _ = s.WriteMsgUDPAddrPort(answer, source, client)
			}}, err
		})
	}
}
