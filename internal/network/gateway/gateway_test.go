package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/network/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// outside stands for a machine on the internet. It is an address of the sealed host.
const outside = "198.51.100.7"

type fixture struct{ host, hub, node *netns.Namespace }

func newFixture(t testing.TB) fixture {
	f := fixture{testnet.Host(t), testnet.Namespace(t), testnet.Namespace(t)}
	testnet.IP(t, f.host, "address replace "+outside+"/32 dev lo")
	testnet.Must(t, bridge.Setup(f.hub, testnet.Network(), testnet.Node(0).Address))
	testnet.Must(t, bridge.Attach(f.hub, f.node, testnet.Network(), testnet.Node(0)))
	return f
}

// run starts the gateway, and returns a function that stops it.
func (f fixture) run(t testing.TB, hostPorts ...uint16) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running errgroup.Group
	running.Go(func() error {
		return Run(ctx, f.hub, testnet.Network(), resolver.OfHost(func(string) netip.Addr { return netip.Addr{} }))
	})
	ports := NewHostPorts(f.hub, testnet.Network())
	testnet.Must(t, ports.Open(hostPorts, nil))
	stop = func() {
		cancel()
		ports.Close()
		testnet.Must(t, running.Wait())
	}
	t.Cleanup(stop)
	testnet.Eventually(t, func() error {
		if testnet.IP(t, f.hub, "route show default") == "" {
			return errors.New("the hub has no default route")
		}
		return nil
	})
	return stop
}

func start(t testing.TB, hostPorts ...uint16) fixture {
	f := newFixture(t)
	f.run(t, hostPorts...)
	return f
}

func TestCarriesTCPAndUDP(t *testing.T) {
	f := start(t)
	echo := testnet.Echo(t, f.host, outside+":0")
	for network, sizes := range map[string][]int{"tcp": {4, 16 << 20}, "udp": {4, 1400, 60000}} {
		conn := testnet.Dial(t, f.node, network, echo)
		for _, size := range sizes {
			if err := testnet.Exchange(conn, strings.Repeat("raft", size/4)); err != nil {
				t.Errorf("%d bytes over %s: %v", size, network, err)
			}
		}
	}
}

func TestHalfCloseAndResetPassThrough(t *testing.T) {
	f := start(t)
	counter := testnet.Serve(t, f.host, outside+":0", func(conn *net.TCPConn) {
		request, _ := io.ReadAll(conn)
		if len(request) == 0 {
			_ = conn.SetLinger(0)
		}
		_, _ = conn.Write(request)
	})
	for request, want := range map[string]error{"everything": nil, "": syscall.ECONNRESET} {
		conn := testnet.Dial(t, f.node, "tcp", counter).(*net.TCPConn)
		_, err := io.WriteString(conn, request)
		testnet.Must(t, errors.Join(err, conn.CloseWrite()))
		if answer, err := io.ReadAll(conn); string(answer) != request || !errors.Is(err, want) {
			t.Errorf("got %q, %v; want %q, %v", answer, err, request, want)
		}
	}
}

func TestSlowReaderGetsTheWholeAnswer(t *testing.T) {
	f := start(t)
	const size = 512 << 10
	closed := make(chan struct{})
	server := testnet.Serve(t, f.host, outside+":0", func(conn *net.TCPConn) {
		_, _ = conn.Write(make([]byte, size))
		conn.Close()
		close(closed)
	})
	conn := testnet.Dial(t, f.node, "tcp", server).(*net.TCPConn)
	testnet.Must(t, conn.CloseWrite())
	<-closed
	if got, err := io.Copy(io.Discard, conn); got != size || err != nil {
		t.Errorf("got %d of %d bytes, %v", got, size, err)
	}
}

func TestClosedPortsAndMissingRoutesAreReported(t *testing.T) {
	f := start(t)
	for _, target := range []string{outside + ":1", "192.0.2.1:80"} {
		for _, network := range []string{"tcp", "udp"} {
			if err := testnet.Reach(t, f.node, network, netip.MustParseAddrPort(target)); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("%s/%s: got %v, want a refusal", target, network, err)
			}
		}
	}
}

func TestOnlyNamedHostPortsAreOpen(t *testing.T) {
	f := start(t, 5000, 5001, 5000)
	for _, address := range []string{"127.0.0.1:5000", "[::1]:5001", "127.0.0.1:5002"} {
		testnet.Echo(t, f.host, address)
	}
	reach := func(network string, port uint16) error {
		return testnet.Reach(t, f.node, network, netip.AddrPortFrom(testnet.Network().Host(), port))
	}
	testnet.Must(t, errors.Join(reach("tcp", 5000), reach("udp", 5000), reach("tcp", 5001)))
	for _, network := range []string{"tcp", "udp"} {
		if err := reach(network, 5002); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("an unnamed %s port: got %v, want a refusal", network, err)
		}
	}
}

func TestLinkLocalServerIsClosed(t *testing.T) {
	f := start(t)
	testnet.IP(t, f.host, "address replace 169.254.77.1/32 dev lo")
	echo := testnet.Echo(t, f.host, "169.254.77.1:0")
	for _, network := range []string{"tcp", "udp"} {
		testnet.Must(t, testnet.Reach(t, f.host, network, echo))
		if err := testnet.Reach(t, f.node, network, echo); !errors.Is(err, syscall.EHOSTUNREACH) {
			t.Errorf("%s: got %v, want no route to host", network, err)
		}
	}
}

func TestIsOutside(t *testing.T) {
	for want, addresses := range map[bool][]string{
		true:  {outside, "10.1.2.3", "192.168.0.1", "100.64.0.1"},
		false: {"127.0.0.1", "127.77.0.1", "0.0.0.0", "0.0.0.1", "169.254.77.1", "224.0.0.251", "255.255.255.255", "10.213.1.1", "10.244.9.9", "10.96.0.9"},
	} {
		for _, address := range addresses {
			if isOutside(testnet.Network(), netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}

func TestPingTellsTheTruth(t *testing.T) {
	f := start(t)
	ping := func(address, wait string) error {
		return f.node.Do(func() error { return exec.Command("busybox", "ping", "-c1", "-W", wait, address).Run() })
	}
	testnet.Must(t, ping(outside, "30"))
	if ping("192.0.2.1", "1") == nil {
		t.Error("an address that does not exist answered")
	}
}

func TestManyConnectionsAtOnce(t *testing.T) {
	f := start(t)
	echo := testnet.Echo(t, f.host, outside+":0")
	conns := make([]net.Conn, 1000)
	var dials errgroup.Group
	for i := range conns {
		dials.Go(func() (err error) {
			conns[i], err = f.node.Dial(t.Context(), "tcp", echo)
			return err
		})
	}
	testnet.Must(t, dials.Wait())
	for _, conn := range conns {
		testnet.Must(t, testnet.Exchange(conn, conn.LocalAddr().String()))
		conn.Close()
	}
}

func TestRunsAgainInTheSameHub(t *testing.T) {
	f := newFixture(t)
	echo := testnet.Echo(t, f.host, outside+":0")
	stop := f.run(t, 5000)
	conn := testnet.Dial(t, f.node, "tcp", echo)
	stop()
	f.run(t, 5000)
	testnet.Must(t, testnet.Reach(t, f.node, "tcp", echo))
	if err := testnet.Exchange(conn, "anyone?"); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a connection of the first run: got %v, want a reset", err)
	}
}

// BenchmarkTCP is for profiling the gateway without a cluster.
func BenchmarkTCP(b *testing.B) {
	f := start(b)
	chunk := make([]byte, 256<<10)
	write := func(conn net.Conn, buffer []byte) (int, error) { return conn.Write(buffer) }
	read := func(conn net.Conn, buffer []byte) (int, error) { return io.ReadFull(conn, buffer) }
	for name, ends := range map[string][2]func(net.Conn, []byte) (int, error){"upload": {write, read}, "download": {read, write}} {
		b.Run(name, func(b *testing.B) {
			conn := testnet.Dial(b, f.node, "tcp", testnet.Serve(b, f.host, outside+":0", func(conn *net.TCPConn) {
				buffer := make([]byte, len(chunk))
				for err := error(nil); err == nil; {
					_, err = ends[1](conn, buffer)
				}
			}))
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				_, err := ends[0](conn, chunk)
				testnet.Must(b, err)
			}
		})
	}
}
