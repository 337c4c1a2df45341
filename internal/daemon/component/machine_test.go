package component

import (
	"net/netip"
	"testing"

	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/spec"
)

func TestOnlyAKeepersWorkersResolveThroughIt(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.0.2.53")}
	for _, c := range []struct {
		role         spec.Role
		hubKey, want string
		own          []netip.Addr
	}{
		{spec.Worker, "key", "10.1.0.1", own},
		{spec.Worker, "", "192.0.2.53", own},
		{spec.ControlPlane, "key", "192.0.2.53", own},
		{spec.ControlPlane, "key", "10.1.1.1", nil},
	} {
		var node Node
		node.Role, node.Address, node.Network.Nodes = c.role, netip.MustParseAddr("10.1.1.1"), netip.MustParsePrefix("10.1.0.0/23")
		node.Tunnel = &nodeconfig.Tunnel{Hub: spec.Peer{Key: c.hubKey}}
		if got := string(node.PodResolvers(c.own).Content); got != "nameserver "+c.want+"\n" {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
