package bridge

import (
	"errors"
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

func newHub(t *testing.T) *netns.Namespace {
	hub := testnet.Namespace(t)
	testnet.Must(t, Setup(hub, testnet.Network(), testnet.Node(0).Address))
	return hub
}

// newNode attaches a node, and returns an echo server at an address of its pod range.
func newNode(t *testing.T, hub *netns.Namespace, number int) (*netns.Namespace, netip.AddrPort) {
	node, err := netns.New()
	testnet.Must(t, err)
	t.Cleanup(func() { node.Close() })
	testnet.Must(t, Attach(hub, node, testnet.Network(), testnet.Node(number)))
	pod := spec.Nth(testnet.Node(number).PodRange, 2).String()
	testnet.IP(t, node, "address add "+pod+"/32 dev lo")
	return node, testnet.Echo(t, node, pod+":80")
}

func TestHubRoutesPodsAndServices(t *testing.T) {
	hub := newHub(t)
	controlPlane, _ := newNode(t, hub, 0)
	worker, pod := newNode(t, hub, 1)
	testnet.IP(t, controlPlane, "address add 10.96.0.1/32 dev lo")
	service := testnet.Echo(t, controlPlane, "10.96.0.1:443")

	testnet.Must(t, testnet.Reach(t, controlPlane, "tcp", pod))
	testnet.Must(t, testnet.Reach(t, hub, "udp", pod))
	testnet.Must(t, testnet.Reach(t, worker, "tcp", service))
	source := testnet.Dial(t, hub, "tcp", service).LocalAddr().(*net.TCPAddr).AddrPort().Addr()
	if want := testnet.Network().Gateway(); source != want {
		t.Errorf("the hub connects from %s, want %s", source, want)
	}
	if route := testnet.IP(t, controlPlane, "route get "+pod.Addr().String()); strings.Contains(route, "redirected") {
		t.Errorf("the hub sent a redirect: %s", route)
	}
}

func TestRepeatingKeepsConnections(t *testing.T) {
	hub := newHub(t)
	node, pod := newNode(t, hub, 1)
	conn := testnet.Dial(t, hub, "tcp", pod)
	before := testnet.IP(t, node, "-oneline link show eth0")

	testnet.Must(t, Setup(hub, testnet.Network(), testnet.Node(0).Address))
	testnet.Must(t, Attach(hub, node, testnet.Network(), testnet.Node(1)))

	testnet.Must(t, testnet.Exchange(conn, "still here"))
	if after := testnet.IP(t, node, "-oneline link show eth0"); strings.Fields(after)[1] != strings.Fields(before)[1] {
		t.Errorf("the link was replaced:\n%s%s", before, after)
	}
}

func TestFreshNamespaceReplacesAStaleOne(t *testing.T) {
	hub := newHub(t)
	stale, pod := newNode(t, hub, 1)
	testnet.Must(t, testnet.Reach(t, hub, "tcp", pod))
	hardware := strings.Fields(testnet.IP(t, stale, "-brief link show eth0"))[2]

	fresh, _ := newNode(t, hub, 1)

	testnet.Must(t, testnet.Reach(t, hub, "tcp", pod))
	if links := testnet.IP(t, stale, "link"); strings.Contains(links, "eth0") {
		t.Errorf("the stale namespace is still attached:\n%s", links)
	}
	if link := testnet.IP(t, fresh, "link show eth0"); !strings.Contains(link, hardware) {
		t.Errorf("the hardware address is no longer %s:\n%s", hardware, link)
	}
}

func TestAbsentPodsAreUnreachable(t *testing.T) {
	hub := newHub(t)
	_, pod := newNode(t, hub, 1)
	// A default route must not catch them.
	testnet.IP(t, hub, "route add default dev lo")

	vacant := netip.AddrPortFrom(pod.Addr().Next(), 80)
	if err := testnet.Reach(t, hub, "tcp", vacant); !errors.Is(err, syscall.EHOSTUNREACH) {
		t.Errorf("a vacant address on a node: got %v, want no route to host", err)
	}
	testnet.Must(t, Detach(hub, testnet.Node(1)))
	testnet.Must(t, Detach(hub, testnet.Node(1)))
	if route := testnet.IP(t, hub, "route show root 10.244.0.0/16"); strings.Contains(route, "via") {
		t.Errorf("a route is left: %s", route)
	}
	if err := testnet.Reach(t, hub, "tcp", pod); !errors.Is(err, syscall.EHOSTUNREACH) {
		t.Errorf("a detached node's pod: got %v, want no route to host", err)
	}
}
