package bench

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// BenchmarkPolicy measures one TCP stream between pods on two nodes with no policy and with 100 that
// select both, in turns. Then it measures how long a policy's change takes to let a connection through.
func BenchmarkPolicy(b *testing.B) {
	c := harness.Create(b, "--workers", "1")
	namespace := c.Namespace(b)
	server := c.RunPod(b, harness.Pod(namespace, "server", "worker-1", harness.Idle))
	client, inServer := c.PodNetwork(b, c.RunPod(b, harness.Pod(namespace, "client", "control-plane", harness.Idle))), c.PodNetwork(b, server)
	serve := func(port int) netip.AddrPort {
		return netip.AddrPortFrom(netip.MustParseAddr(server.Status.PodIP), testnet.Serve(b, inServer, fmt.Sprint("0.0.0.0:", port), serveStream).Port())
	}
	open, probe := serve(7099), serve(9000)
	awaitProbe := func(passes bool, patience time.Duration) {
		harness.PollClosely(b, func() error {
			ctx, cancel := context.WithTimeout(b.Context(), patience)
			defer cancel()
			conn, err := client.Dial(ctx, "tcp", probe)
			if err == nil {
				conn.Close()
			}
			if passes != (err == nil) {
				return errors.New("the change has no effect yet")
			}
			return nil
		})
	}
	var policies strings.Builder
	for i := range 100 {
		fmt.Fprintf(&policies, `---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p%d}, spec: {podSelector: {},
  ingress: [{from: [{podSelector: {}}], ports: [{port: %d}]}], egress: [{to: [{podSelector: {}}], ports: [{port: %[2]d}, {port: 9000}]}]}}
`, i, 7000+i)
	}
	rate := func() float64 {
		rate, err := stream(b, client, open, download, 2*time.Second)
		harness.Must(b, err)
		return rate
	}
	var without, with, delays []float64
	for range 5 {
		c.Kubectl("delete", "networkpolicies", "--all", "--wait=false", "-n", namespace).OK(b)
		awaitProbe(true, time.Second)
		time.Sleep(2 * time.Second)
		without = append(without, rate())
		c.Apply(namespace, policies.String()).OK(b)
		awaitProbe(false, time.Second)
		time.Sleep(2 * time.Second)
		with = append(with, rate())

		began := time.Now()
		_, err := c.Client.NetworkingV1().NetworkPolicies(namespace).Patch(b.Context(), "p0", types.MergePatchType, []byte(`{"spec": {"ingress": [{}]}}`), metav1.PatchOptions{})
		harness.Must(b, err)
		awaitProbe(true, 10*time.Millisecond)
		delays = append(delays, time.Since(began).Seconds())
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(middle(without), "Gbit/s-without")
	b.ReportMetric(middle(with), "Gbit/s-with")
	b.ReportMetric(middle(delays), "s-change")
	b.ReportMetric(slices.Max(delays), "s-slowest-change")
	b.ReportMetric(0, "ns/op")
}
