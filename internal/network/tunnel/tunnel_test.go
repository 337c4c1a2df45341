package tunnel

import (
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/spec"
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

func TestOpenTunnelAnswersOnlyItsToken(t *testing.T) {
	testnet.IP(t, testnet.Host(t), "link set lo mtu 1300")
	defer testnet.IP(t, testnet.Host(t), "link set lo mtu 65536")
	cluster := &spec.Cluster{ID: "abc"}
	end, err := Open(Config{Namespace: testnet.Namespace(t), Key: newKey(t), Port: 5001, Token: HubToken(cluster), MTU: spec.PodMTU})
	testnet.Must(t, err)
	defer end.Close()
	candidates := []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:5000"), netip.MustParseAddrPort("127.0.0.1:5001")}
	if path, err := Probe(t.Context(), candidates, HubToken(cluster)); err != nil || path != (Path{candidates[1], 1300, candidates[1].Addr()}) {
		t.Errorf("got %v, %v", path, err)
	}
	if path, err := Probe(t.Context(), candidates, MachineToken(cluster)); err != nil || path.MTU != 0 {
		t.Errorf("another token got %v, %v", path, err)
	}
}

func TestRemovedPeerLosesItsRouteAndSession(t *testing.T) {
	type end struct {
		Config
		tunnel *Tunnel
	}
	open := func(address string, port uint16) end {
		config := Config{Namespace: testnet.Namespace(t), Key: newKey(t), Port: port, Source: netip.MustParseAddr(address), MTU: spec.PodMTU}
		opened, err := Open(config)
		testnet.Must(t, err)
		t.Cleanup(opened.Close)
		testnet.IP(t, config.Namespace, "address add "+address+"/32 dev "+Interface)
		return end{config, opened}
	}
	hub, machine := open("10.0.0.1", 5010), open("10.0.1.1", 5011)
	testnet.Must(t, hub.tunnel.SetPeers([]Peer{{Key: machine.Key.Public(), Ranges: []netip.Prefix{single(machine.Source)}}}))
	testnet.Must(t, machine.tunnel.SetPeers([]Peer{{
		Key: hub.Key.Public(), Ranges: []netip.Prefix{single(hub.Source)}, Endpoint: netip.MustParseAddrPort("127.0.0.1:5010"),
	}}))
	echo := testnet.Echo(t, hub.Namespace, "10.0.0.1:0")
	testnet.Eventually(t, func() error { return testnet.Reach(t, machine.Namespace, "udp", echo) })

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
}
