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

// BenchmarkEnroll times one machine and then five at once, upload included, and
// measures one TCP stream between pods on two of them beside one over their bare link.
// All of them share this machine's CPUs and disk.
func BenchmarkEnroll(b *testing.B) {
	floor(b)
	c, lab := harness.Create(b), harness.NewLab(b)
	subnet := lab.Subnet(b, "198.18.1", 1500)
	var machines []*harness.Machine
	var names []string
	for i := range 6 {
		machines = append(machines, lab.Machine(b, fmt.Sprint("machine-", i), subnet, 10+i))
		names = append(names, machines[i].Name)
	}
	timeEnrolment := func(unit string, names []string) {
		began := time.Now()
		harness.Run(lab.Enroll(c, names...)).OK(b)
		reportInFloors(b, unit, time.Since(began))
	}
	timeEnrolment("one", names[:1])
	timeEnrolment("five", names[1:])

	namespace := c.Namespace(b)
	client := c.RunPod(b, harness.Pod(namespace, "client", names[0], harness.Idle))
	server := c.RunPod(b, harness.Pod(namespace, "server", names[1], harness.Idle))
	measure := func(unit string, from, to *netns.Namespace, address string) {
		port := testnet.Serve(b, to, "0.0.0.0:0", serveStream).Port()
		rate, err := stream(b, from, netip.AddrPortFrom(netip.MustParseAddr(address), port), upload, 2*time.Second)
		harness.Must(b, err)
		b.ReportMetric(rate, unit)
	}
	measure("Gbit/s-link", machines[0].Network, machines[1].Network, subnet.Prefix+".11")
	measure("Gbit/s-pods", c.PodNetwork(b, client), c.PodNetwork(b, server), server.Status.PodIP)
}
