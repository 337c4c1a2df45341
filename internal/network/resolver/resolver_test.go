package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func TestMain(m *testing.M) { testnet.Main(m) }

type fixture struct {
	hub        *netns.Namespace
	resolvConf string
}

func start(t *testing.T) fixture {
	f := fixture{testnet.Namespace(t), filepath.Join(t.TempDir(), "resolv.conf")}
	testnet.Must(t, bridge.Setup(f.hub, testnet.Network(), testnet.Node(0).Address))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() {
		done <- Run(ctx, f.hub, testnet.Network(), Config{ResolvConf: f.resolvConf, HostsFile: f.hostsFile(), Node: nodeAddress})
	}()
	t.Cleanup(func() {
		cancel()
		testnet.Must(t, <-done)
	})
	testnet.Eventually(t, func() error {
		conn, err := f.hub.Dial(ctx, "tcp", netip.AddrPortFrom(testnet.Network().Gateway(), port))
		if err == nil {
			conn.Close()
		}
		return err
	})
	return f
}

func (f fixture) hostsFile() string { return filepath.Join(filepath.Dir(f.resolvConf), "hosts") }

func nodeAddress(name string) netip.Addr {
	if node := testnet.Node(1); name == node.Name {
		return node.Address
	}
	return netip.Addr{}
}

func TestNamesOfNodesAndOfTheHostsFile(t *testing.T) {
	f := start(t)
	testnet.Must(t, os.WriteFile(f.hostsFile(), []byte("\ufeff192.0.2.7\tWiki.Corp wiki # ours\r\n::1 wiki\r\n# 192.0.2.8 old\r\n192.0.2.9 node-1"), 0o644))
	for name, want := range map[string]string{"wiki.corp.": "192.0.2.7", "WIKI.": "192.0.2.7", "node-1.": testnet.Node(1).Address.String()} {
		if answers := f.ask(t, "udp", name, dns.TypeA).Answer; len(answers) != 1 || !strings.HasSuffix(answers[0].String(), "\t"+want) {
			t.Errorf("%s has %v, want %s", name, answers, want)
		}
	}
	for _, name := range []string{"old.", "ours."} {
		if answers := f.ask(t, "udp", name, dns.TypeA).Answer; len(answers) > 0 {
			t.Errorf("%s has %v", name, answers)
		}
	}
	f.configure(t, "domain first\nsearch corp.example . lab # ours\n")
	if got := fmt.Sprint(Config{ResolvConf: f.resolvConf}.SearchDomains()); got != "[corp.example lab]" {
		t.Errorf("the search domains are %s", got)
	}
	// No resolver answers here, as on a laptop with no network.
	if code := f.ask(t, "udp", "web.default.svc."+spec.DefaultDomain+".corp.example.", dns.TypeA).Rcode; code != dns.RcodeNameError {
		t.Errorf("a cluster's name with the host's domain after it gets %s", dns.RcodeToString[code])
	}
}

func (f fixture) configure(t *testing.T, content string) {
	testnet.Must(t, os.WriteFile(f.resolvConf, []byte(content), 0o644))
}

func (f fixture) ask(t *testing.T, network, name string, kind uint16) *dns.Msg {
	t.Helper()
	conn := &dns.Conn{Conn: testnet.Dial(t, f.hub, network, netip.AddrPortFrom(testnet.Network().Gateway(), port))}
	testnet.Must(t, conn.WriteMsg(new(dns.Msg).SetQuestion(name, kind)))
	answer, err := conn.ReadMsg()
	testnet.Must(t, err)
	return answer
}

// hostResolver answers with its own address, as many times as asked, or with an error code.
func hostResolver(t *testing.T, address string, code, records int) {
	handler := dns.HandlerFunc(func(client dns.ResponseWriter, query *dns.Msg) {
		answer := reply(query, code)
		for range records {
			header := dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
			answer.Answer = append(answer.Answer, &dns.A{Hdr: header, A: net.ParseIP(address)})
		}
		if client.LocalAddr().Network() == "udp" {
			answer.Truncate(dns.MinMsgSize)
		}
		_ = client.WriteMsg(answer)
	})
	packets, err := net.ListenPacket("udp", address+":53")
	testnet.Must(t, err)
	t.Cleanup(func() { packets.Close() })
	streams, err := net.Listen("tcp", address+":53")
	testnet.Must(t, err)
	t.Cleanup(func() { streams.Close() })
	go func() { _ = dns.ActivateAndServe(nil, packets, handler) }()
	go func() { _ = dns.ActivateAndServe(streams, nil, handler) }()
}

func wantAddress(t *testing.T, answer *dns.Msg, address string) {
	t.Helper()
	if len(answer.Answer) != 1 || !strings.HasSuffix(answer.Answer[0].String(), "\t"+address) {
		t.Errorf("want %s, got\n%s", address, answer)
	}
}

func TestFollowsTheHostsLoopbackResolver(t *testing.T) {
	f := start(t)
	for _, address := range []string{"127.0.0.53", "127.0.1.1"} {
		hostResolver(t, address, dns.RcodeSuccess, 1)
		f.configure(t, "nameserver "+address)
		wantAddress(t, f.ask(t, "udp", "example.test.", dns.TypeA), address)
		wantAddress(t, f.ask(t, "tcp", "example.test.", dns.TypeA), address)
	}
}

func TestSkipsBrokenResolvers(t *testing.T) {
	f := start(t)
	silent, err := net.ListenPacket("udp", "127.0.0.2:53")
	testnet.Must(t, err)
	defer silent.Close()
	hostResolver(t, "127.0.0.3", dns.RcodeRefused, 0)
	hostResolver(t, "127.0.0.53", dns.RcodeSuccess, 1)
	f.configure(t, "nameserver 127.0.0.4\nnameserver 127.0.0.2\nnameserver 127.0.0.3\nnameserver 127.0.0.53\n")
	wantAddress(t, f.ask(t, "udp", "example.test.", dns.TypeA), "127.0.0.53")
}

func TestAnswersPassUnchanged(t *testing.T) {
	f := start(t)
	hostResolver(t, "127.0.0.2", dns.RcodeNameError, 0)
	hostResolver(t, "127.0.0.3", dns.RcodeSuccess, 300)
	f.configure(t, "nameserver 127.0.0.2\nnameserver 127.0.0.3\n")
	if answer := f.ask(t, "udp", "example.test.", dns.TypeA); answer.Rcode != dns.RcodeNameError {
		t.Errorf("want NXDOMAIN, got\n%s", answer)
	}
	f.configure(t, "nameserver 127.0.0.3\n")
	if answer := f.ask(t, "udp", "example.test.", dns.TypeA); !answer.Truncated {
		t.Error("a large answer over UDP is not marked as truncated")
	}
	if answer := f.ask(t, "tcp", "example.test.", dns.TypeA); len(answer.Answer) != 300 {
		t.Errorf("got %d records over TCP, want 300", len(answer.Answer))
	}
}

func TestOfflineHost(t *testing.T) {
	f := start(t)
	for _, resolvConf := range []string{"", "nameserver 192.0.2.1"} {
		f.configure(t, resolvConf)
		for name, want := range map[string]int{
			"example.test.":                      dns.RcodeServerFailure,
			"host.raftup.internal.":              dns.RcodeSuccess,
			"host.raftup.internal.corp.example.": dns.RcodeNameError,
			"7.0.244.10.in-addr.arpa.":           dns.RcodeNameError,
			"7.2.0.192.in-addr.arpa.":            dns.RcodeServerFailure,
		} {
			if answer := f.ask(t, "udp", name, dns.TypeAAAA); answer.Rcode != want || len(answer.Answer) > 0 {
				t.Errorf("want an empty %s, got\n%s", dns.RcodeToString[want], answer)
			}
		}
		wantAddress(t, f.ask(t, "udp", "Host.Raftup.Internal.", dns.TypeA), testnet.Network().Host().String())
	}
}

func TestNameservers(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeffnameserver 192.0.2.1\r\n\r\nnameserver\t192.0.2.2 \r\n":         "[192.0.2.1 192.0.2.2]",
		"# nameserver 192.0.2.1\n; nameserver 192.0.2.2\nnameserver ::1#local": "[::1]",
		"search a b\nnameserver\nnameserver oops\nnameserver fe80::1%eth0\n":   "[fe80::1%eth0]",
		"options ndots:2\n": "[127.0.0.1]",
	} {
		f := fixture{resolvConf: filepath.Join(t.TempDir(), "resolv.conf")}
		f.configure(t, content)
		if got := fmt.Sprint(nameservers(f.resolvConf)); got != want {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
}
