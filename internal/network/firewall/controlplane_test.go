package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"testing"
	"time"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/nodefs"
)

// neighbour joins a new namespace to the host, which is its router.
func neighbour(t *testing.T, link, router, own string) *netns.Namespace {
	other := testnet.Namespace(t)
	testnet.IP(t, other, fmt.Sprintf("link add eth0 type veth peer name %s netns %d", link, os.Getpid()))
	shell(t, fmt.Sprintf("ip address add %s/24 dev %s; ip link set %[2]s up", router, link))
	t.Cleanup(func() { shell(t, "ip link delete "+link) })
	for _, command := range []string{"address add " + own + "/24 dev eth0", "link set eth0 up", "route add default via " + router} {
		testnet.IP(t, other, command)
	}
	return other
}

func connects(t *testing.T, from *netns.Namespace, address string, port uint16, want bool) {
	t.Helper()
	patience := testnet.Timeout
	if !want {
		patience = 150 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := from.Dial(ctx, "tcp", netip.AddrPortFrom(netip.MustParseAddr(address), port))
	if err == nil {
		conn.Close()
	}
	if (err == nil) != want {
		t.Errorf("%s:%d should be open: %t; got %v", address, port, want, err)
	}
}

func TestControlPlaneOpensOnlyItsAPIsToTheLAN(t *testing.T) {
	const onLAN, inTunnel = "192.0.2.1", "10.213.1.1"
	lan, peer := neighbour(t, "lan0", onLAN, "192.0.2.2"), neighbour(t, tunnel.Interface, inTunnel, "10.213.1.2")
	public, private := []uint16{nodefs.APIPort, nodefs.ManagementPort}, amongNodes()["tcp"]
	for _, port := range append(public, private...) {
		testnet.Echo(t, testnet.Host(t), fmt.Sprint("0.0.0.0:", port))
	}
	defer shell(t, "nft flush ruleset")
	for _, customCNI := range []bool{false, true} {
		wanted := node()
		wanted.ControlPlane, wanted.Network.CustomCNI = true, customCNI
		shell(t, "nft flush ruleset")
		testnet.Must(t, wanted.EnsureTable(t.Context()))
		for _, port := range private {
			connects(t, lan, inTunnel, port, false)
		}
		shell(t, "nft 'table inet own { chain in { type filter hook input priority 0; policy drop; }; }'")
		testnet.Must(t, wanted.Open(t.Context()))
		for _, port := range public {
			connects(t, lan, onLAN, port, true)
		}
		for _, port := range private {
			connects(t, lan, onLAN, port, false)
			connects(t, peer, inTunnel, port, true)
		}
	}
}
