package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

func TestPortsArePublishedLive(t *testing.T) {
	t.Parallel()
	c, host := harness.Shared(t), testnet.Host(t)
	pod := harness.Pod(c.Namespace(t), "echo", "worker-2", harness.Idle)
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{
		{ContainerPort: echoPort, HostPort: 17000, Protocol: corev1.ProtocolTCP},
		{ContainerPort: echoPort, HostPort: 17000, Protocol: corev1.ProtocolUDP},
	}
	echoPod(t, c, pod)
	ports := createEchoService(t, c, echoService(pod, "echo", corev1.ServiceTypeNodePort, 80)).Spec.Ports
	list := func() []spec.Port { return harness.DecodeJSON[[]spec.Port](t, c.Raftup("port", "list", "-o", "json")) }

	toNodePorts := []string{"port", "add", fmt.Sprint("18090:", ports[0].NodePort), fmt.Sprint("18090:", ports[1].NodePort, "/udp")}
	c.Raftup(toNodePorts...).OK(t)
	awaitEcho(t, host, "127.0.0.1:18090")
	awaitRefusal(t, host, "127.0.0.2:18090")
	lasting := testnet.Dial(t, host, "tcp", netip.MustParseAddrPort("127.0.0.1:18090"))

	c.Raftup(toNodePorts...).OK(t)
	c.Raftup("port", "add", "--node", "worker-2", "0.0.0.0:18091:17000", "0.0.0.0:18091:17000/udp").OK(t)
	awaitEcho(t, host, "127.0.0.2:18091")
	published := list()
	want := spec.Port{Address: netip.IPv4Unspecified(), HostPort: 18091, NodePort: 17000, Protocol: spec.UDP, Node: "worker-2"}
	if len(published) != 4 || published[0].Node != "control-plane" || published[3] != want {
		t.Errorf("got %+v", published)
	}

	taken := testnet.Echo(t, host, "127.0.0.1:0")
	c.Raftup("port", "add", "18092:80", fmt.Sprint(taken.Port(), ":80")).Fails(t, taken.String()+"/tcp is already in use")
	c.Raftup("port", "add", "18092:80", "18090:81").Fails(t, "18090/tcp")
	c.Raftup("port", "add", "--node", "worker-9", "18092:80").Fails(t, "worker-9")
	c.Raftup("port", "add", "70000:80").Fails(t, "65535")
	c.Raftup("port", "remove", "18090", "18092").Fails(t, "does not publish 18092/tcp")
	awaitRefusal(t, host, "127.0.0.1:18092")
	if now := list(); !slices.Equal(now, published) {
		t.Errorf("refused commands changed the ports to %+v", now)
	}

	c.Raftup("port", "remove", "18091", "0.0.0.0:18091:17000/udp").OK(t)
	awaitRefusal(t, host, "127.0.0.1:18091")
	harness.Must(t, testnet.Exchange(lasting, "still here"))
	c.Raftup("port", "remove", "18090", "18090/udp").OK(t)
	if left := c.Raftup("port", "list", "-o", "json").OK(t); left != "[]" {
		t.Errorf("got %s, want no ports", left)
	}
}
