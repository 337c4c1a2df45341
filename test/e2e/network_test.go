package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

// echoPort is where an echoPod answers, over TCP and UDP.
const echoPort = 7000

// echoPod runs a pod with an echo server in its network namespace, and returns that.
func echoPod(t *testing.T, c *harness.Cluster, pod *corev1.Pod) *netns.Namespace {
	t.Helper()
	network := c.PodNetwork(t, c.RunPod(t, pod))
	testnet.Echo(t, network, fmt.Sprint("0.0.0.0:", echoPort))
	return network
}

// echoService leads a TCP and a UDP port to an echoPod.
func echoService(pod *corev1.Pod, name string, kind corev1.ServiceType, port int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name},
		Spec: corev1.ServiceSpec{Type: kind, Selector: pod.Labels, Ports: []corev1.ServicePort{
			{Name: "tcp", Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(echoPort)},
			{Name: "udp", Protocol: corev1.ProtocolUDP, Port: port, TargetPort: intstr.FromInt32(echoPort)},
		}},
	}
}

func createEchoService(t *testing.T, c *harness.Cluster, service *corev1.Service) *corev1.Service {
	t.Helper()
	created, err := c.Client.CoreV1().Services(service.Namespace).Create(t.Context(), service, metav1.CreateOptions{})
	harness.Must(t, err)
	return created
}

// awaitEcho waits until an address echoes over both protocols. Each try is short,
// since packets are lost until kube-proxy has its rules.
func awaitEcho(t *testing.T, from *netns.Namespace, address string) {
	t.Helper()
	for _, network := range []string{"tcp", "udp"} {
		harness.Eventually(t, fmt.Sprintf("an echo from %s/%s", address, network), func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			conn, err := from.Dial(ctx, network, netip.MustParseAddrPort(address))
			if err != nil {
				return err
			}
			context.AfterFunc(ctx, func() { conn.Close() })
			// More than one packet's worth, to cross each link's MTU.
			return testnet.Exchange(conn, strings.Repeat("raft", 1000))
		})
	}
}

func awaitRefusal(t *testing.T, from *netns.Namespace, address string) {
	t.Helper()
	harness.Eventually(t, address+" to be closed", func() error {
		if err := testnet.Reach(t, from, "tcp", netip.MustParseAddrPort(address)); !errors.Is(err, syscall.ECONNREFUSED) {
			return errors.Join(errors.New("it does not refuse connections"), err)
		}
		return nil
	})
}

// serveGreeting answers HTTP on the host.
func serveGreeting(t *testing.T, address, greeting string) netip.AddrPort {
	return serveGreetingIn(t, testnet.Host(t), address, greeting)
}

func serveGreetingIn(t *testing.T, network *netns.Namespace, address, greeting string) netip.AddrPort {
	return testnet.Serve(t, network, address, func(conn *net.TCPConn) {
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", greeting)
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	})
}

// useLoopbackResolver makes the host resolve every name under example.test to one address.
func useLoopbackResolver(t *testing.T, address netip.Addr) {
	packets, err := net.ListenPacket("udp", "127.0.0.53:53")
	harness.Must(t, err)
	t.Cleanup(func() { packets.Close() })
	go func() {
		_ = dns.ActivateAndServe(nil, packets, dns.HandlerFunc(func(client dns.ResponseWriter, query *dns.Msg) {
			answer, question := new(dns.Msg).SetReply(query), query.Question[0]
			if !strings.HasSuffix(question.Name, ".example.test.") {
				answer.Rcode = dns.RcodeNameError
			} else if question.Qtype == dns.TypeA {
				answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address.AsSlice()}}
			}
			_ = client.WriteMsg(answer)
		}))
	}()
	resolvConf := filepath.Join(t.TempDir(), "resolv.conf")
	harness.Must(t, os.WriteFile(resolvConf, []byte("nameserver 127.0.0.53\n"), 0o644))
	harness.Must(t, unix.Mount(resolvConf, "/etc/resolv.conf", "", unix.MS_BIND, ""))
	t.Cleanup(func() { harness.Must(t, unix.Unmount("/etc/resolv.conf", unix.MNT_DETACH)) })
}

// TestPodsReachTheOutside changes the host's addresses and resolver under a
// running cluster, as joining a VPN does. So it does not run in parallel.
func TestPodsReachTheOutside(t *testing.T) {
	c := harness.Shared(t)
	pod := c.RunPod(t, harness.Pod(c.Namespace(t), "client", "worker-1", harness.Idle))
	network, host := c.PodNetwork(t, pod), testnet.Host(t)
	const hosts, outside = "198.51.100.1", "198.51.100.7"
	neighbour := testnet.Namespace(t)
	testnet.IP(t, host, fmt.Sprintf("link add lan up type veth peer name lan netns /proc/%d/fd/%d", os.Getpid(), neighbour.FD()))
	t.Cleanup(func() { testnet.IP(t, host, "link delete lan") })
	testnet.IP(t, host, "address add "+hosts+"/24 dev lan")
	testnet.IP(t, neighbour, "address add "+outside+"/24 dev lan")
	testnet.IP(t, neighbour, "link set lan up")
	useLoopbackResolver(t, netip.MustParseAddr(outside))

	web := serveGreetingIn(t, neighbour, outside+":0", "hello from outside")
	c.AwaitOutput(t, pod, fmt.Sprintf("wget -qO- http://www.example.test:%d", web.Port()), "hello from outside")
	c.AwaitOutput(t, pod, "ping -c1 "+outside, "1 packets received")
	echo := testnet.Echo(t, neighbour, outside+":0")
	awaitEcho(t, network, echo.String())
	harness.Must(t, testnet.Exchange(testnet.Dial(t, network, "tcp", echo), strings.Repeat("raft", 2<<20)))

	// An ordinary user cannot read the host's firewall, which might close this.
	if *harness.Rootless {
		awaitRefusal(t, network, testnet.Echo(t, host, hosts+":0").String())
	}
	private := testnet.Echo(t, host, "127.0.0.1:0")
	for _, address := range []netip.Addr{c.Spec(t).Network.Host(), c.Spec(t).Network.Gateway()} {
		awaitRefusal(t, network, netip.AddrPortFrom(address, private.Port()).String())
	}
}

// TestNetworkOfAnOwnCluster covers what is chosen at create, and that it all
// outlives a crash and a restart. It adds a route, so it does not run in parallel.
func TestNetworkOfAnOwnCluster(t *testing.T) {
	host := testnet.Host(t)
	vpn := netip.MustParsePrefix("10.0.0.0/8")
	testnet.IP(t, host, "route add 10.0.0.0/8 dev lo table 52")
	t.Cleanup(func() { testnet.IP(t, host, "route delete 10.0.0.0/8 dev lo table 52") })
	web := serveGreeting(t, "127.0.0.1:0", "hello from the host")

	name := harness.NewName(t)
	clash := filepath.Join(t.TempDir(), "kind.yaml")
	harness.Must(t, os.WriteFile(clash, []byte("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnetworking:\n  podSubnet: 10.50.0.0/16\n"), 0o644))
	harness.Raftup("create", "--name", name, "--config", clash).Fails(t, "10.50.0.0/16", "route 10.0.0.0/8 dev lo table 52")
	harness.Raftup("create", "--name", name, "--port", fmt.Sprint(web.Port(), ":80")).Fails(t, web.String()+"/tcp is already in use")
	harness.Raftup("status", "--name", name).Fails(t, "no cluster")

	c := harness.Create(t, "--port", "18080:30080", "--port", "18080:30080/udp", "--host-port", fmt.Sprint(web.Port()), "--disable", "metrics-server,operator")
	ranges := c.Spec(t).Network
	if vpn.Overlaps(ranges.Nodes) || vpn.Overlaps(ranges.Pods) || vpn.Overlaps(ranges.Services) {
		t.Fatalf("%+v overlaps the host's route to %s", ranges, vpn)
	}
	pod := harness.Pod(c.Namespace(t), "echo", "", harness.Idle)
	echoPod(t, c, pod)
	service := echoService(pod, "echo", corev1.ServiceTypeLoadBalancer, 8100)
	service.Spec.Ports[0].NodePort, service.Spec.Ports[1].NodePort = 30080, 30080
	balancer := awaitIngress(t, c, createEchoService(t, c, service))
	check := func() {
		t.Helper()
		awaitEcho(t, host, "127.0.0.1:18080")
		awaitEcho(t, host, balancer+":8100")
		c.AwaitOutput(t, pod, fmt.Sprintf("timeout 10 wget -qO- http://%s:%d", spec.HostName, web.Port()), "hello from the host")
	}
	check()

	harness.Kill(t, c.Folder.Keeper())
	check()

	c.Raftup("stop").OK(t)
	awaitRefusal(t, host, "127.0.0.1:18080")
	c.Raftup("port", "add", fmt.Sprint(web.Port())).Fails(t, "already in use")
	c.Raftup("port", "add", "18081:30080", "18081:30080/udp").OK(t)
	c.Raftup("start").OK(t)
	c.AwaitOutput(t, pod, "echo running", "running")
	testnet.Echo(t, c.PodNetwork(t, pod), fmt.Sprint("0.0.0.0:", echoPort))
	check()
	awaitEcho(t, host, "127.0.0.1:18081")
}
