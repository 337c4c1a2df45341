package forward

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// fixture is a set that forwards from the host into a cluster.
type fixture struct {
	*Set
	host, cluster *netns.Namespace
}

func newFixture(t *testing.T) fixture {
	cluster := testnet.Namespace(t)
	set := NewSet(cluster.Dial)
	t.Cleanup(set.Close)
	return fixture{set, testnet.Host(t), cluster}
}

func rule(protocol spec.Protocol, listen string, target netip.AddrPort) Rule {
	return Rule{Protocol: protocol, Listen: netip.MustParseAddrPort(listen), Target: target}
}

// connect publishes a TCP server and dials it.
func (f fixture) connect(t *testing.T, handle func(*net.TCPConn)) *net.TCPConn {
	published := rule(spec.TCP, "127.0.0.1:8000", testnet.Serve(t, f.cluster, "127.0.0.1:0", handle))
	testnet.Must(t, f.Apply([]Rule{published}))
	return testnet.Dial(t, f.host, "tcp", published.Listen).(*net.TCPConn)
}

func TestBothProtocolsAndFamilies(t *testing.T) {
	f := newFixture(t)
	echo := testnet.Echo(t, f.cluster, "127.0.0.1:0")
	testnet.Must(t, f.Apply([]Rule{
		rule(spec.TCP, "0.0.0.0:8000", echo), rule(spec.TCP, "[::]:8000", echo),
		rule(spec.UDP, "0.0.0.0:8000", echo), rule(spec.UDP, "[::]:8000", echo),
	}))
	// A connected UDP client takes answers only from the address that it wrote to.
	for _, address := range []string{"127.0.0.1:8000", "127.0.0.9:8000", "[::1]:8000"} {
		for network, size := range map[string]int{"tcp": 4 << 20, "udp": 60000} {
			conn := testnet.Dial(t, f.host, network, netip.MustParseAddrPort(address))
			if err := testnet.Exchange(conn, strings.Repeat("raft", size/4)); err != nil {
				t.Errorf("%s/%s: %v", address, network, err)
			}
		}
	}
}

func TestHalfClosePassesThrough(t *testing.T) {
	conn := newFixture(t).connect(t, func(conn *net.TCPConn) {
		request, _ := io.ReadAll(conn)
		_, _ = conn.Write(append(request, " received"...))
	})
	_, err := io.WriteString(conn, "all")
	testnet.Must(t, errors.Join(err, conn.CloseWrite()))
	if answer, err := io.ReadAll(conn); err != nil || string(answer) != "all received" {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestResetPassesThroughAfterTheLastWords(t *testing.T) {
	conn := newFixture(t).connect(t, func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 1))
		_, _ = io.WriteString(conn, "too large")
		_ = conn.SetLinger(0)
	})
	_, err := io.WriteString(conn, "x")
	testnet.Must(t, err)
	if answer, err := io.ReadAll(conn); string(answer) != "too large" || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestClosedTargetResetsTheClient(t *testing.T) {
	f := newFixture(t)
	published := rule(spec.TCP, "127.0.0.1:8000", netip.MustParseAddrPort("127.0.0.1:1"))
	testnet.Must(t, f.Apply([]Rule{published}))
	conn, err := f.host.Dial(t.Context(), "tcp", published.Listen)
	if err == nil {
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestTakenPortChangesNothing(t *testing.T) {
	f := newFixture(t)
	echo := testnet.Echo(t, f.cluster, "127.0.0.1:0")
	old, added := rule(spec.TCP, "127.0.0.1:8000", echo), rule(spec.TCP, "127.0.0.1:8001", echo)
	testnet.Must(t, f.Apply([]Rule{old}))
	testnet.Echo(t, f.host, "127.0.0.1:8002")

	for want, bad := range map[string]Rule{
		"127.0.0.1:8002/tcp is already in use": rule(spec.TCP, "127.0.0.1:8002", echo),
		"0.0.0.0:8002/udp is already in use":   rule(spec.UDP, "0.0.0.0:8002", echo),
		"has no address 192.0.2.1":             rule(spec.TCP, "192.0.2.1:8003", echo),
		"only tcp and udp":                     rule("sctp", "127.0.0.1:8003", echo),
	} {
		for _, err := range []error{CheckFree(bad), f.Apply([]Rule{added, bad})} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		testnet.Must(t, testnet.Reach(t, f.host, "tcp", old.Listen))
		testnet.Must(t, CheckFree(added))
	}
	if err := f.Apply([]Rule{old, old}); err == nil {
		t.Error("a port was accepted twice")
	}
}

func TestExcusedPortHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	echo := testnet.Echo(t, f.cluster, "127.0.0.1:0")
	gone, free := rule(spec.TCP, "192.0.2.1:8000", echo), rule(spec.TCP, "127.0.0.1:8000", echo)
	if missing, err := f.ApplyExcusing([]Rule{gone, free}, []Rule{gone}); err != nil || !errors.Is(missing, syscall.EADDRNOTAVAIL) {
		t.Fatalf("got %v and %v", missing, err)
	}
	testnet.Must(t, testnet.Reach(t, f.host, "tcp", free.Listen))
	if _, err := f.ApplyExcusing([]Rule{gone, free}, []Rule{free}); err == nil {
		t.Error("a port that was not excused may fail")
	}
}

func TestApplyTouchesOnlyWhatChanged(t *testing.T) {
	f := newFixture(t)
	echo := testnet.Echo(t, f.cluster, "127.0.0.1:0")
	kept, removed := rule(spec.TCP, "127.0.0.1:8000", echo), rule(spec.TCP, "127.0.0.1:8001", echo)
	testnet.Must(t, f.Apply([]Rule{kept, removed}))
	keptConn, removedConn := testnet.Dial(t, f.host, "tcp", kept.Listen), testnet.Dial(t, f.host, "tcp", removed.Listen)
	testnet.Must(t, errors.Join(testnet.Exchange(keptConn, "before"), testnet.Exchange(removedConn, "before")))

	kept.Target = testnet.Serve(t, f.cluster, "127.0.0.1:0", func(conn *net.TCPConn) { _, _ = io.WriteString(conn, "moved") })
	testnet.Must(t, f.Apply([]Rule{kept}))

	testnet.Must(t, testnet.Exchange(keptConn, "after"))
	if answer, err := io.ReadAll(testnet.Dial(t, f.host, "tcp", kept.Listen)); string(answer) != "moved" {
		t.Errorf("a new connection got %q, %v", answer, err)
	}
	if _, err := removedConn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the removed port's connection: got %v, want a reset", err)
	}
	testnet.Must(t, CheckFree(removed))
}
