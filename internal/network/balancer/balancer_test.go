package balancer

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func dial(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, to.String())
}

// fixture is three servers that never answer, and a balancer that the test drives by hand.
type fixture struct {
	*Balancer
	t         *testing.T
	listeners []net.Listener
	servers   []netip.AddrPort
	listed    []netip.AddrPort
	sick      []netip.AddrPort
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		f.listeners, f.servers = append(f.listeners, listener), append(f.servers, netip.MustParseAddrPort(listener.Addr().String()))
	}
	f.listed = f.servers
	f.Balancer = New(Config{Dial: dial, Patience: time.Minute, Backends: func() []netip.AddrPort { return f.listed },
		Check: func(_ context.Context, address netip.AddrPort) error {
			if slices.Contains(f.sick, address) {
				return errors.New("sick")
			}
			return nil
		}})
	f.rounds(1)
	return f
}

func (f *fixture) rounds(count int) {
	for range count {
		for _, address := range f.due() {
			f.check(f.t.Context(), address)
		}
	}
}

func (f *fixture) connect(want int) net.Conn {
	f.t.Helper()
	opened, err := f.Connect(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	} else if opened.RemoteAddr().String() != f.servers[want].String() {
		f.t.Fatalf("reached %s, and not server %d of %v", opened.RemoteAddr(), want, f.servers)
	}
	f.t.Cleanup(func() { opened.Close() })
	return opened
}

func isOpen(c net.Conn) bool { return c.SetDeadline(time.Time{}) == nil }

func TestAnUnhealthyServerLosesItsConnections(t *testing.T) {
	f := newFixture(t)
	first := f.connect(0)
	f.sick = f.servers[:1]
	f.rounds(1)
	second := f.connect(1)
	if !isOpen(first) {
		t.Error("one failed check has cut a connection")
	}
	if f.rounds(1); isOpen(first) || !isOpen(second) {
		t.Errorf("open to the sick server: %t, and to the healthy one: %t", isOpen(first), isOpen(second))
	}
	f.sick = nil
	f.rounds(1)
	f.connect(0)
}

func TestWhenAllLookDeadAllAreTried(t *testing.T) {
	f := newFixture(t)
	first := f.connect(0)
	f.sick = f.servers
	if f.rounds(3); !isOpen(first) {
		t.Error("a connection was cut, with nowhere better to go")
	}
	f.listeners[1].Close()
	f.listed = []netip.AddrPort{f.servers[1], f.servers[0], f.servers[2]}
	f.connect(0)
	f.sick = f.servers[:2]
	if f.rounds(2); isOpen(first) {
		t.Error("a connection stays with a dead server, though another is back")
	}
}

func TestARemovedServerLosesItsConnections(t *testing.T) {
	f := newFixture(t)
	first := f.connect(0)
	f.listed = f.servers[2:]
	if due := f.due(); isOpen(first) || len(due) > 0 {
		t.Errorf("open: %t; an only server is checked: %v", isOpen(first), due)
	}
	if f.connect(2).Close(); len(f.backends[f.servers[2]].conns) > 0 {
		t.Error("a closed connection is remembered")
	}
	f.listed = nil
	if _, err := f.Connect(t.Context()); err == nil {
		t.Error("connected to no server")
	}
}

func TestAnAPIServerMustBeReady(t *testing.T) {
	var asked atomic.Int32
	ready, unready := netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); r.URL.Path != "/readyz" || r.Host != ready.String()+":6443" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	b := OfAPI(Servers{
		Addresses: func() []netip.Addr { return []netip.Addr{unready, ready} }, Port: 6443,
		TLS: &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "example.com"},
		Dial: func(ctx context.Context, network string, _ netip.AddrPort) (net.Conn, error) {
			return dial(ctx, network, netip.MustParseAddrPort(server.Listener.Addr().String()))
		},
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = b.Run(ctx) })
	for b.Ranked()[0].Addr() != ready {
		if time.Sleep(10 * time.Millisecond); ctx.Err() != nil {
			t.Fatalf("after %d checks, the order is %v", asked.Load(), b.Ranked())
		}
	}
}
