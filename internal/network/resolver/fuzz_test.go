package resolver

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzQuery wants each local answer to fit its question, and the host's name never to be passed on.
func FuzzQuery(f *testing.F) {
	r := &resolver{network: spec.Network{Nodes: netip.MustParsePrefix("10.213.0.0/23")}}
	r.Node = func(string) netip.Addr { return netip.Addr{} }
	var examples []string
	for _, name := range []string{"Host.Raftup.Internal.", spec.HostName + ".svc.test.", "2.0.213.10.in-addr.arpa.", "other.test."} {
		query := new(dns.Msg).SetQuestion(name, dns.TypeA).SetEdns0(1232, false)
		query.Id = 1
		packet, _ := query.Pack()
		examples = append(examples, string(packet))
	}
	fuzz.Check(f, 2000, examples, func(t *testing.T, packet string) {
		var query, received dns.Msg
		if query.Unpack([]byte(packet)) != nil || len(query.Question) != 1 {
			return
		}
		answer := r.answerLocally(&query)
		if answer == nil {
			if strings.EqualFold(query.Question[0].Name, spec.HostName+".") || answerSize(&query) < dns.MinMsgSize {
				t.Fatalf("%v is passed on", &query)
			}
			return
		}
		sent, err := answer.Pack()
		if err != nil || received.Unpack(sent) != nil || received.Id != query.Id || !received.Response || !slices.Equal(received.Question, query.Question) {
			t.Fatalf("the answer is %v (%v)", answer, err)
		}
	})
}

// FuzzResolvConf wants no line to hide a server that follows it.
func FuzzResolvConf(f *testing.F) {
	path := filepath.Join(f.TempDir(), "resolv.conf")
	fuzz.Check(f, 300, []string{"nameserver 127.0.0.53 # stub\noptions edns0\n", "\ufeffnameserver\tfe80::1%eth0;\r\n"}, func(t *testing.T, input string) {
		if err := os.WriteFile(path, []byte(input+"\nnameserver 127.0.0.9\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if servers := nameservers(path); servers[len(servers)-1].String() != "127.0.0.9" || slices.Contains(servers, netip.Addr{}) {
			t.Fatalf("got %v", servers)
		}
	})
}

// FuzzHostsFile wants no line to hide one that follows it, and only addresses that fit an A record.
func FuzzHostsFile(f *testing.F) {
	c := Config{HostsFile: filepath.Join(f.TempDir(), "hosts"), Node: func(string) netip.Addr { return netip.Addr{} }}
	fuzz.Check(f, 300, []string{"127.0.0.1 localhost # nas\n::1\tnas\r\n", "\ufeff192.0.2.1 nas.test NAS."}, func(t *testing.T, input string) {
		if err := os.WriteFile(c.HostsFile, []byte(input+"\n192.0.2.9 nas\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		addresses := c.addressesOf("nas")
		if !slices.Contains(addresses, netip.MustParseAddr("192.0.2.9")) || slices.ContainsFunc(addresses, netip.Addr.Is6) {
			t.Fatalf("got %v", addresses)
		}
	})
}
