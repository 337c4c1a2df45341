// Package resolver is the nodes' DNS server. It asks the host's resolvers from the
// host's own namespace, so those on loopback or behind a VPN work too.
package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	port = 53
	// maxQueries may wait for the host's resolvers at once. One more gets SERVFAIL.
	maxQueries = 2048
	// maxStreams bounds the TCP connections. Further clients wait.
	maxStreams = 2048
	// maxUDPQuery is far above any real question, and sizes a buffer for each.
	maxUDPQuery = 4096
	hostNameTTL = 60
)

// Run answers on the gateway's address in the hub, over UDP and TCP, until ctx ends.
func Run(ctx context.Context, hub *netns.Namespace, network spec.Network, config Config) error {
	address := netip.AddrPortFrom(network.Gateway(), port)
	packets, err := hub.ListenUDP(address)
	if err != nil {
		return fmt.Errorf("start the nodes' DNS server: %w", err)
	}
	defer packets.Close()
	_ = packets.SetReadBuffer(4 << 20) // Room for bursts, as far as the kernel allows.
	streams, err := hub.Listen(address)
	if err != nil {
		return fmt.Errorf("start the nodes' DNS server: %w", err)
	}
	defer streams.Close()

	r := &resolver{Config: config, network: network, queries: make(chan struct{}, maxQueries)}
	group, serving := errgroup.WithContext(ctx)
	group.Go((&dns.Server{PacketConn: packets, Handler: r, UDPSize: maxUDPQuery}).ActivateAndServe)
	group.Go((&dns.Server{Listener: netutil.LimitListener(streams, maxStreams), Handler: r, MaxTCPQueries: -1}).ActivateAndServe)
	<-serving.Done()
	packets.Close()
	streams.Close()
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("serve DNS to the nodes: %w", group.Wait())
}

type resolver struct {
	network spec.Network
	Config
	queries chan struct{}
}

// ServeDNS implements dns.Handler. A client that misses an answer asks again, so
// failed writes are ignored.
func (r *resolver) ServeDNS(client dns.ResponseWriter, query *dns.Msg) {
	if len(query.Question) != 1 {
		_ = client.WriteMsg(reply(query, dns.RcodeFormatError))
	} else if answer := r.answerLocally(query); answer != nil {
		_ = client.WriteMsg(answer)
	} else if answer := r.askHost(client.LocalAddr().Network(), query); answer != nil {
		_, _ = client.Write(answer)
	} else {
		// Never NXDOMAIN, which clients would cache as a fact.
		_ = client.WriteMsg(reply(query, dns.RcodeServerFailure))
	}
}

// answerLocally returns nil for names that the host's resolvers should get.
func (r *resolver) answerLocally(query *dns.Msg) *dns.Msg {
	const hostName = spec.HostName + "."
	question := query.Question[0]
	name := strings.ToLower(question.Name)
	addresses := []netip.Addr{r.network.Host()}
	if name != hostName {
		addresses = r.addressesOf(strings.TrimSuffix(name, "."))
	}
	switch {
	case len(addresses) > 0:
		answer := reply(query, dns.RcodeSuccess)
		answer.Authoritative = true
		for _, address := range addresses {
			if question.Qtype == dns.TypeA {
				header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: hostNameTTL}
				answer.Answer = append(answer.Answer, &dns.A{Hdr: header, A: net.IP(address.AsSlice())})
			}
		}
		return answer
	// Pods try their search domains first, and musl gives up if that fails for want of a network.
	case strings.HasPrefix(name, hostName), r.isClusterNameWithSuffix(name), r.network.Contains(reversedAddress(name)):
		return reply(query, dns.RcodeNameError)
	}
	return nil
}

func (r *resolver) isClusterNameWithSuffix(name string) bool {
	_, suffix, _ := strings.Cut(name, "."+r.network.Domain+".")
	return suffix != "" && slices.ContainsFunc(r.SearchDomains(), func(domain string) bool { return strings.EqualFold(dns.Fqdn(domain), suffix) })
}

func reply(query *dns.Msg, code int) *dns.Msg {
	answer := new(dns.Msg).SetRcode(query, code)
	answer.RecursionAvailable = true
	return answer
}

// reversedAddress returns the address that an in-addr.arpa name stands for, or the zero one.
func reversedAddress(name string) netip.Addr {
	reversed, found := strings.CutSuffix(name, ".in-addr.arpa.")
	if !found {
		return netip.Addr{}
	}
	octets := strings.Split(reversed, ".")
	slices.Reverse(octets)
	address, _ := netip.ParseAddr(strings.Join(octets, "."))
	return address
}
