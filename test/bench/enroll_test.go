package bench

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// BenchmarkEnroll times one machine and then five at once, upload included. All of them share this machine's CPUs and disk.
func BenchmarkEnroll(b *testing.B) {
	floor(b)
	c, lab := harness.Create(b), harness.NewLab(b)
	subnet := lab.Subnet(b, "198.18.1", 1500)
	var names []string
	for i := range 6 {
		names = append(names, lab.Machine(b, fmt.Sprint("machine-", i), subnet, 10+i).Name)
	}
	timeEnrolment := func(unit string, names []string) {
		began := time.Now()
		harness.Run(lab.Enroll(c, names...)).OK(b)
		reportInFloors(b, unit, time.Since(began))
	}
	timeEnrolment("one", names[:1])
	timeEnrolment("five", names[1:])
}

// tunnelRows measures one TCP stream between pods on two machines, beside one over their bare link.
func tunnelRows(b *testing.B) []row {
	return inTurn(b, todayAsRoot, func(scope testing.TB, _ contender) []float64 {
		c, lab := harness.Create(scope), harness.NewLab(scope)
		subnet := lab.Subnet(scope, "198.18.1", 1500)
		one, other := lab.Machine(scope, "one", subnet, 10), lab.Machine(scope, "other", subnet, 11)
		harness.Run(lab.Enroll(c, one.Name, other.Name)).OK(b)
		client := c.RunPod(b, harness.Pod("default", "client", one.Name, harness.Idle))
		server := c.RunPod(b, harness.Pod("default", "server", other.Name, harness.Idle))
		time.Sleep(settleTime)
		measure := func(from, to *netns.Namespace, address string) float64 {
			port := testnet.Serve(scope, to, "0.0.0.0:0", serveStream).Port()
			rate, err := stream(b, from, netip.AddrPortFrom(netip.MustParseAddr(address), port), upload, 3*time.Second)
			harness.Must(b, err)
			return rate
		}
		return []float64{measure(one.Network, other.Network, subnet.Prefix+".11"), measure(c.PodNetwork(scope, client), c.PodNetwork(scope, server), server.Status.PodIP)}
	}, row{title: "The bare link between two machines", unit: "Gbit/s"}, row{title: "Between their pods, by wireguard-go", unit: "Gbit/s", least: 2})
}
