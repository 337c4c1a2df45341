package tunnel

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func TestMain(m *testing.M) { testnet.Main(m) }

func newKey(t *testing.T) Key {
	key, err := EnsureKey(filepath.Join(t.TempDir(), "key"))
	testnet.Must(t, err)
	return key
}

func TestPaddedPacketsFitThePath(t *testing.T) {
	for path := SmallestPath; path <= 1500; path++ {
		if padded := min((MTUFor(path)+15)&^15, spec.PodMTU); padded+overhead > path {
			t.Fatalf("a path of %d gets packets of %d", path, padded+overhead)
		}
	}
}

func TestProbesBesideATunnelGetAnswersOnlyWithTheToken(t *testing.T) {
	testnet.IP(t, testnet.Host(t), "link set lo mtu 1300")
	defer testnet.IP(t, testnet.Host(t), "link set lo mtu 65536")
	cluster := &spec.Cluster{ID: "abc"}
	newEnd(t, "10.0.0.1", 5001, false)
	stop, err := AnswerBeside(5001, HubToken(cluster))
	testnet.Must(t, err)
	defer stop()
	candidates := []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:5000"), netip.MustParseAddrPort("127.0.0.1:5001")}
	if path, err := Probe(t.Context(), candidates, HubToken(cluster)); err != nil || path != (Path{candidates[1], 1300, candidates[1].Addr()}) {
		t.Errorf("got %v, %v", path, err)
	}
	if path, err := Probe(t.Context(), candidates, MachineToken(cluster)); err != nil || path.MTU != 0 {
		t.Errorf("another token got %v, %v", path, err)
	}
}

type end struct {
	Config
	tunnel *Tunnel
}

// newEnd uses the kernel's WireGuard if there is one, unless it is told to use wireguard-go.
func newEnd(t *testing.T, address string, port uint16, userSpace bool) *end {
	e := &end{Config: Config{Namespace: testnet.Namespace(t), Key: newKey(t), Port: port, Source: netip.MustParseAddr(address), MTU: spec.PodMTU}}
	if userSpace {
		testnet.IP(t, e.Namespace, "tuntap add "+Interface+" mode tun")
	}
	e.open(t)
	t.Cleanup(func() {
		e.tunnel.Close()
		testnet.Must(t, e.Namespace.Do(RemoveInterface))
	})
	link := testnet.IP(t, e.Namespace, "-details link show "+Interface)
	if strings.Contains(link, "wireguard") != (InKernel() && !userSpace) {
		t.Fatalf("the wrong WireGuard: %s", link)
	}
	testnet.IP(t, e.Namespace, "address add "+address+"/32 dev "+Interface)
	return e
}

func (e *end) open(t *testing.T) {
	var err error
	e.tunnel, err = Open(e.Config)
	testnet.Must(t, err)
}

func (e *end) asPeer() []spec.Peer {
	return []spec.Peer{{Key: e.Key.Public(), Ranges: []netip.Prefix{single(e.Source)}, Endpoint: netip.MustParseAddrPort(fmt.Sprint("127.0.0.1:", e.Port))}}
}

func TestRemovedPeerLosesItsRouteAndSession(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			hub, machine := newEnd(t, "10.0.0.1", 5010, false), newEnd(t, "10.0.1.1", 5011, restart)
			testnet.Must(t, errors.Join(hub.tunnel.SetPeers(machine.asPeer()), machine.tunnel.SetPeers(hub.asPeer())))
			echo := testnet.Echo(t, hub.Namespace, "10.0.0.1:0")
			testnet.Must(t, testnet.Reach(t, machine.Namespace, "tcp", echo))

			if restart {
				hub.tunnel.Close()
				hub.open(t)
			}
			testnet.Must(t, hub.tunnel.SetPeers(nil))
			if routes := testnet.IP(t, hub.Namespace, "route show"); strings.Contains(routes, "10.0.1.1") {
				t.Errorf("routes: %s", routes)
			}
			testnet.IP(t, hub.Namespace, "route add 10.0.1.1 dev "+Interface)
			conn := testnet.Dial(t, machine.Namespace, "udp", echo)
			_, err := conn.Write([]byte("hello"))
			testnet.Must(t, errors.Join(err, conn.SetReadDeadline(time.Now().Add(time.Second))))
			if _, err := conn.Read(make([]byte, 5)); err == nil {
				t.Error("the removed peer still gets through")
			}
		})
	}
}
