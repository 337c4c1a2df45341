package resolver

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

const (
	// headStart is how long a resolver has before the next is asked too. It is under
	// the 2 s for which CoreDNS waits.
	headStart = time.Second
	// queryTimeout is under the 5 s for which C libraries wait.
	queryTimeout = 4 * time.Second
)

// askHost returns the first real answer of the host's resolvers as it came, or nil.
func (r *resolver) askHost(network string, query *dns.Msg) []byte {
	select {
	case r.queries <- struct{}{}:
		defer func() { <-r.queries }()
	default:
		return nil
	}
	question, err := query.Pack()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()

	servers := nameservers(r.ResolvConf)
	answers := make(chan []byte, len(servers))
	var failure []byte
	for waiting := 0; waiting > 0 || len(servers) > 0; {
		var askNext <-chan time.Time
		if len(servers) > 0 {
			go func(server netip.Addr) { answers <- exchange(ctx, network, server, question, answerSize(query)) }(servers[0])
			servers, askNext = servers[1:], time.After(headStart)
			waiting++
		}
		select {
		case <-askNext:
		case answer := <-answers:
			waiting--
			if answer == nil {
				continue
			}
			if code := int(answer[3] & 0xf); code != dns.RcodeServerFailure && code != dns.RcodeRefused {
				return answer
			}
			failure = answer
		}
	}
	return failure
}

// answerSize is the largest datagram that the query invites.
func answerSize(query *dns.Msg) int {
	if options := query.IsEdns0(); options != nil {
		return max(int(options.UDPSize()), dns.DefaultMsgSize)
	}
	return dns.DefaultMsgSize
}

// exchange returns nil if the server gives no answer.
func exchange(ctx context.Context, network string, server netip.Addr, question []byte, udpSize int) []byte {
	socket, err := new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(server, port).String())
	if err != nil {
		return nil
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn := &dns.Conn{Conn: socket, UDPSize: uint16(udpSize)}
	if _, err := conn.Write(question); err != nil {
		return nil
	}
	for {
		var header dns.Header
		answer, err := conn.ReadMsgHeader(&header)
		if err != nil {
			return nil
		}
		if header.Id == binary.BigEndian.Uint16(question) {
			return answer
		}
	}
}

// nameservers lists a resolv.conf's servers. With none, the C library asks the machine itself.
func nameservers(path string) []netip.Addr {
	var servers []netip.Addr
	for _, words := range entries(path) {
		if server, err := netip.ParseAddr(words[1]); err == nil && words[0] == "nameserver" {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	return servers
}
