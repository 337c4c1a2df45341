package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// checkClosed fails if an echo server answers over either protocol.
func checkClosed(ctx context.Context, from *netns.Namespace, to netip.AddrPort) error {
	var group sync.WaitGroup
	reached := make([]error, 2)
	for i, network := range []string{"tcp", "udp"} {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if conn, err := from.Dial(ctx, network, to); err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
				if testnet.Exchange(conn, "ahoy") == nil {
					reached[i] = fmt.Errorf("%s/%s is open", to, network)
				}
			}
		})
	}
	group.Wait()
	return errors.Join(reached...)
}

func (f *fleet) checkClosedPorts(t *testing.T) {
	const closedPort, hostPort = echoPort + 1, echoPort + 2
	pods := map[string]*netns.Namespace{}
	for node, pod := range f.pods {
		pods[node] = f.PodNetwork(t, pod)
	}
	for name, neighbour := range map[string]string{"ash": "birch", "birch": "cedar", "cedar": "ash"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			machine := f.Spec(t).Machine(name)
			for _, port := range []int{echoPort, closedPort} {
				testnet.Echo(t, f.machines[name].Network, fmt.Sprint(machine.Address, ":", port))
			}
			onLAN := testnet.Echo(t, f.machines[name].Network, fmt.Sprint(machine.LANAddress, ":", closedPort))

			declaring := harness.Pod(f.namespace, "declaring-"+name, name, harness.Idle)
			declaring.Spec.HostNetwork = true
			declaring.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: echoPort}, {ContainerPort: echoPort, Protocol: corev1.ProtocolUDP}}
			// The ports of any other pod open nothing on the machine but their hostPort.
			ordinary := harness.Pod(f.namespace, "ordinary-"+name, name, harness.Idle)
			ordinary.Spec.Containers[0].Ports = []corev1.ContainerPort{
				{ContainerPort: closedPort}, {ContainerPort: echoPort, HostPort: hostPort}, {ContainerPort: echoPort, HostPort: hostPort, Protocol: corev1.ProtocolUDP},
			}
			f.CreatePod(t, declaring)
			echoPod(t, f.Cluster, ordinary)
			service := createEchoService(t, f.Cluster, echoService(declaring, declaring.Name, corev1.ServiceTypeClusterIP, 80))
			declared := netip.AddrPortFrom(machine.Address, echoPort)
			for _, from := range []string{name, neighbour, "control-plane"} {
				awaitEcho(t, pods[from], declared.String())
				awaitEcho(t, pods[from], service.Spec.ClusterIP+":80")
				awaitEcho(t, pods[from], fmt.Sprint(machine.Address, ":", hostPort))
				if err := checkClosed(t.Context(), pods[from], netip.AddrPortFrom(machine.Address, closedPort)); err != nil {
					t.Errorf("to a pod on %s: %v", from, err)
				}
			}
			harness.Must(t, checkClosed(t.Context(), pods[name], onLAN))

			f.Kubectl("delete", "pod", declaring.Name, "--namespace", f.namespace).OK(t)
			harness.Eventually(t, "the pod's port to close", func() error { return checkClosed(t.Context(), pods["control-plane"], declared) })
		})
	}
}

// checkOldRules puts back the rules and the table of raftup 0.1.0.
func (f *fleet) checkOldRules(t *testing.T) {
	ash, birch := f.machines["ash"], f.machines["birch"]
	ash.Shell(`nft 'add rule inet strict in iifname "raftup0" accept comment "raftup-node"; delete table ip raftup
		table ip raftup { chain outbound { type nat hook postrouting priority 100; ip saddr 192.0.2.1 masquerade; }; }'`).OK(t)
	birch.Shell("iptables -I INPUT -i raftup0 -m comment --comment raftup-node -j ACCEPT").OK(t)
	from := f.PodNetwork(t, f.pods["control-plane"])
	for name, machine := range map[string]*harness.Machine{"ash": ash, "birch": birch} {
		closed := testnet.Echo(t, machine.Network, fmt.Sprint(f.Spec(t).Machine(name).Address, ":0"))
		harness.Eventually(t, "the old rule to go", func() error { return checkClosed(t.Context(), from, closed) })
	}
	if table := ash.Shell("nft list table ip raftup").OK(t); strings.Contains(table, "192.0.2.1") {
		t.Errorf("the old table is still there:\n%s", table)
	}
}

func (f *fleet) checkLinkLocal(t *testing.T) {
	// A mock, on the machines' router. It also has an ordinary address, to show that pods get that far.
	const mock, ordinary = "169.254.77.1", "198.51.100.77"
	for _, address := range []string{mock, ordinary} {
		testnet.IP(t, f.lab.Host, "address add "+address+"/32 dev lo")
		t.Cleanup(func() { testnet.IP(t, f.lab.Host, "address delete "+address+"/32 dev lo") })
	}
	credentials, resolver := testnet.Echo(t, f.lab.Host, mock+":0"), testnet.Echo(t, f.lab.Host, mock+":53")
	pod := f.PodNetwork(t, f.pods["ash"])
	awaitEcho(t, pod, testnet.Echo(t, f.lab.Host, ordinary+":0").String())
	harness.Must(t, checkClosed(t.Context(), pod, credentials))
	awaitEcho(t, pod, resolver.String())
	awaitEcho(t, f.machines["ash"].Network, credentials.String())
}
