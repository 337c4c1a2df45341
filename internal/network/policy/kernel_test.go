package policy

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/nodefs"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// wire makes the test's network a node that routes between a namespace for each address.
func wire(t *testing.T, addresses []netip.Addr) map[netip.Addr]*netns.Namespace {
	node, behind := testnet.Host(t), map[netip.Addr]*netns.Namespace{}
	testnet.Must(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	for i, address := range addresses {
		link := fmt.Sprint("veth", i)
		behind[address] = testnet.Namespace(t)
		testnet.IP(t, node, fmt.Sprintf("link add %s up type veth peer name eth0 netns /proc/%d/fd/%d", link, os.Getpid(), behind[address].FD()))
		t.Cleanup(func() { testnet.IP(t, node, "link delete "+link) })
		testnet.IP(t, node, "address add 10.244.0.1/32 dev "+link)
		testnet.IP(t, behind[address], "link set eth0 up")
		testnet.IP(t, node, fmt.Sprintf("route add %s dev %s", address, link))
		testnet.IP(t, behind[address], fmt.Sprintf("address add %s/32 dev eth0", address))
		testnet.IP(t, behind[address], "route add default via 10.244.0.1 dev eth0 onlink")
	}
	return behind
}

// Each set of rules is loaded as a change to the last, so this covers the changes too.
func TestKernelAgreesWithTheRules(t *testing.T) {
	addresses := slices.Clone(outsiders)
	for _, pod := range newDice(0).objects().Pods {
		addresses = append(addresses, pod.Address)
	}
	behind, arrived := wire(t, addresses), make(chan string, 4096)
	for address, namespace := range behind {
		for port := range uint16(portSpan) {
			listener, err := namespace.ListenUDP(netip.AddrPortFrom(address, firstPort+port))
			testnet.Must(t, err)
			t.Cleanup(func() { listener.Close() })
			go collect(listener, arrived)
		}
	}
	var k kernel
	for seed := range uint64(25) {
		objects := newDice(seed).objects()
		rules := Compile(objects, testnet.Node(0).PodRange)
		testnet.Must(t, k.load(t.Context(), rules))
		awaited := map[string]bool{}
		for _, c := range objects.connections() {
			if c.Protocol != corev1.ProtocolUDP {
				continue
			}
			message := fmt.Sprint("seed ", seed, ": ", c)
			if rules.passes(c) {
				awaited[message] = true
			}
			conn := testnet.Dial(t, behind[c.From.Address], "udp", netip.AddrPortFrom(c.To.Address, uint16(c.Port)))
			_, err := conn.Write([]byte(message))
			testnet.Must(t, err)
			conn.Close()
		}
		for patience := time.After(time.Minute); len(awaited) > 0; {
			select {
			case message := <-arrived:
				if !awaited[message] {
					t.Fatalf("this got through: %s", message)
				}
				delete(awaited, message)
			case <-patience:
				t.Fatalf("these did not get through: %v", awaited)
			}
		}
	}
	testnet.Must(t, exec.Command("nft", "flush", "ruleset").Run())
	testnet.Must(t, k.load(t.Context(), Compile(newDice(24).objects(), testnet.Node(0).PodRange)))
	if !firewall.HasTable(nodefs.PolicyTable) {
		t.Error("the same rules were not put back after a flush")
	}
	testnet.Must(t, k.load(t.Context(), nil))
	if firewall.HasTable(nodefs.PolicyTable) {
		t.Error("the table outlasts the policies")
	}
}

func collect(listener *net.UDPConn, arrived chan<- string) {
	for buffer := make([]byte, 100); ; {
		size, err := listener.Read(buffer)
		if err != nil {
			return
		}
		arrived <- string(buffer[:size])
	}
}
