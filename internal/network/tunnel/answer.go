package tunnel

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
)

// answer returns nil if the packet is no probe.
func (t Token) answer(packet []byte, from netip.Addr) []byte {
	if len(packet) < answerSize || t == "" || !bytes.HasPrefix(packet, []byte(t)) {
		return nil
	}
	return append(binary.BigEndian.AppendUint16([]byte(answerPrefix), uint16(len(packet))), from.Unmap().AsSlice()...)
}

// Answer answers probes on a port that has no tunnel yet, until it is stopped.
func Answer(port uint16, token Token) (stop func(), err error) {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{Port: int(port)})
	if err != nil {
		return nil, err
	}
	go func() {
		for packet := make([]byte, largestPath); ; {
			size, from, err := socket.ReadFromUDPAddrPort(packet)
			if err != nil {
				return
			}
			if answer := token.answer(packet[:size], from.Addr()); answer != nil {
				_, _ = socket.WriteToUDPAddrPort(answer, from) // The prober tries again.
			}
		}
	}()
	return func() { socket.Close() }, nil
}

type udpHeader struct{ From, To, Length, Checksum uint16 }

// AnswerBeside is Answer for the port of an open tunnel, which ignores probes.
// A raw socket gets a copy of each UDP packet that has passed the firewall.
func AnswerBeside(port uint16, token Token) (stop func(), err error) {
	socket, err := net.ListenIP("ip4:udp", nil)
	if err != nil {
		return nil, err
	}
	go func() {
		for packet := make([]byte, largestPath); ; {
			size, from, err := socket.ReadFromIP(packet)
			if err != nil {
				return
			}
			var header udpHeader
			start, err := binary.Decode(packet[:size], binary.BigEndian, &header)
			if err != nil || header.To != port {
				continue
			}
			address, _ := netip.AddrFromSlice(from.IP)
			if answer := token.answer(packet[start:size], address); answer != nil {
				// IPv4 takes a checksum of 0 for none.
				reply, _ := binary.Append(nil, binary.BigEndian, udpHeader{From: port, To: header.From, Length: uint16(start + len(answer))})
				_, _ = socket.WriteToIP(append(reply, answer...), from) // The prober tries again.
			}
		}
	}()
	return func() { socket.Close() }, nil
}
