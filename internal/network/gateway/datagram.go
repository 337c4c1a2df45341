package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"syscall"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

// quotedBytes is how much of a packet's payload an ICMP error repeats.
const quotedBytes = 8

// maxWaiting bounds the datagrams that wait for a verdict of the host's firewall.
const maxWaiting = 256

var errNeedsVerdict = errors.New("the host's firewall has to be asked")

// forwardUDP takes a datagram that netstack has put together from its fragments.
// On false, netstack tells the sender that the port is unreachable.
func (u *uplink) forwardUDP(ctx context.Context, id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
	ends, payload := endpointsOf(id), packet.Data().AsRange().ToSlice()
	var headers header.IPv4
	err := u.udp.Send(ends, payload, func() (forward.Flow, error) {
		if headers = slices.Concat(packet.NetworkHeader().Slice(), packet.TransportHeader().Slice()); isHosts(ends.outside.Addr()) {
			return forward.Flow{}, errNeedsVerdict
		}
		return u.openUDP(ctx, ends, headers)
	})
	if errors.Is(err, errNeedsVerdict) {
		u.forwardUDPToHost(ctx, ends, headers, payload)
		return true
	}
	return err == nil || errors.Is(err, syscall.EAGAIN)
}

// forwardUDPToHost waits for the firewall's verdict on the side, since every other packet is behind this one.
func (u *uplink) forwardUDPToHost(ctx context.Context, ends endpoints, headers header.IPv4, payload []byte) {
	select {
	case u.waiting <- struct{}{}:
	default:
		return // Datagrams may be lost.
	}
	go func() {
		defer func() { <-u.waiting }()
		open := func() (forward.Flow, error) { return u.openUDP(ctx, ends, headers) }
		if !u.firewall.Admits(ctx, spec.UDP, ends.outside) || u.udp.Send(ends, payload, open) != nil {
			u.reject(headers, header.ICMPv4PortUnreachable)
		}
	}()
}

func (u *uplink) openUDP(ctx context.Context, ends endpoints, headers header.IPv4) (forward.Flow, error) {
	outside, err := dialHost(ctx, "udp", ends.outside)
	return forward.Flow{
		Target:  outside,
		Answer:  func(payload []byte) { u.answerUDP(ends, payload) },
		Refused: func() { u.reject(headers, header.ICMPv4PortUnreachable) },
	}, err
}

func (u *uplink) answerUDP(ends endpoints, payload []byte) {
	// The checksum is optional, and the datagram crosses no wire from here.
	udp := make(header.UDP, header.UDPMinimumSize)
	udp.Encode(&header.UDPFields{SrcPort: ends.outside.Port(), DstPort: ends.inside.Port(), Length: uint16(len(udp) + len(payload))})
	u.sendIP(header.UDPProtocolNumber, ends.outside.Addr(), ends.inside.Addr(), udp, payload)
}

// reject tells a packet's sender that its destination is unreachable, so that it need not wait.
func (u *uplink) reject(packet header.IPv4, code header.ICMPv4Code) {
	quote := packet[:min(len(packet), int(packet.HeaderLength())+quotedBytes)]
	message := append(make(header.ICMPv4, header.ICMPv4MinimumSize), quote...)
	message.SetType(header.ICMPv4DstUnreachable)
	message.SetCode(code)
	message.SetChecksum(header.ICMPv4Checksum(message, 0))
	u.sendIP(header.ICMPv4ProtocolNumber, toAddr(packet.DestinationAddress()), toAddr(packet.SourceAddress()), message, nil)
}

// sendIP leaves any fragmenting to the hub's kernel.
func (u *uplink) sendIP(protocol tcpip.TransportProtocolNumber, from, to netip.Addr, transportHeader, payload []byte) {
	ip := make(header.IPv4, header.IPv4MinimumSize)
	ip.Encode(&header.IPv4Fields{
		TotalLength: uint16(len(ip) + len(transportHeader) + len(payload)),
		ID:          uint16(rand.Uint32()),
		TTL:         64,
		Protocol:    uint8(protocol),
		SrcAddr:     tcpip.AddrFrom4(from.As4()),
		DstAddr:     tcpip.AddrFrom4(to.As4()),
	})
	ip.SetChecksum(^ip.CalculateChecksum())
	_ = u.device.send(ip, transportHeader, payload) // Datagrams may be lost.
}
