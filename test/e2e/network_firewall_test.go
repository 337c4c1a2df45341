package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// TestHostsFirewallHoldsForPodsAsRoot gives the host an address and a firewall, so it does not run in parallel.
func TestHostsFirewallHoldsForPodsAsRoot(t *testing.T) {
	c, host := harness.Shared(t), testnet.Host(t)
	pod := c.PodNetwork(t, c.RunPod(t, harness.Pod(c.Namespace(t), "client", "worker-1", harness.Idle)))
	const own = "198.51.100.8"
	testnet.IP(t, host, "address add "+own+"/32 dev lo")
	t.Cleanup(func() { testnet.IP(t, host, "address delete "+own+"/32 dev lo") })
	open, closed := testnet.Echo(t, host, own+":0"), testnet.Echo(t, host, own+":0")
	nft := func(script string) { harness.Run(exec.Command("nft", script)).OK(t) }
	nft(fmt.Sprintf("table inet wall { chain in { type filter hook input priority 0; policy drop; iif lo accept; th dport %d accept; }; }", open.Port()))
	t.Cleanup(func() { nft("delete table inet wall") })

	awaitEcho(t, pod, open.String())
	harness.Eventually(t, "the firewall to count", func() error { return checkClosed(t.Context(), pod, closed) })
	awaitEcho(t, pod, open.String())
	awaitEcho(t, host, closed.String())
	nft(fmt.Sprintf("add rule inet wall in th dport %d accept", closed.Port()))
	awaitEcho(t, pod, closed.String())
}
