package loadbalancer

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// newBalancer leads to a cluster that echoes on ports 80 and 81 of the cluster IP.
func newBalancer(t *testing.T, name string) *balancer {
	cluster := testnet.Namespace(t)
	testnet.IP(t, cluster, "address add 10.96.0.9/32 dev lo")
	testnet.Echo(t, cluster, "10.96.0.9:80")
	testnet.Echo(t, cluster, "10.96.0.9:81")
	b := &balancer{name: name, ports: forward.NewSet(cluster.Dial)}
	t.Cleanup(b.close)
	return b
}

func newService() *corev1.Service {
	return &corev1.Service{Spec: corev1.ServiceSpec{
		ClusterIP: "10.96.0.9",
		Ports:     []corev1.ServicePort{{Port: 80, Protocol: corev1.ProtocolTCP}, {Port: 81, Protocol: corev1.ProtocolUDP}},
	}}
}

// update returns the Service's address, once its UDP port has answered there.
func update(t *testing.T, b *balancer, service *corev1.Service, wantReasons ...string) string {
	t.Helper()
	ingress, problems, err := b.update(service)
	testnet.Must(t, err)
	if len(problems) != len(wantReasons) {
		t.Fatalf("got problems %v, want %v", problems, wantReasons)
	}
	for i, reason := range wantReasons {
		if problems[i].reason != reason {
			t.Errorf("got %v, want %s", problems[i], reason)
		}
	}
	testnet.Must(t, testnet.Reach(t, testnet.Host(t), "udp", netip.MustParseAddrPort(ingress.IP+":81")))
	return ingress.IP
}

func TestAddressIsStableAndExclusive(t *testing.T) {
	first := newBalancer(t, "dev/default/web")
	address := update(t, first, newService())

	if update(t, newBalancer(t, "dev/default/web"), serviceAt(address)) == address {
		t.Errorf("two Services have %s", address)
	}

	first.close()
	if again := update(t, newBalancer(t, "dev/default/web"), newService()); again != address {
		t.Errorf("made again, the Service moved from %s to %s", address, again)
	}
}

func serviceAt(address string) *corev1.Service {
	service := newService()
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
	return service
}

func TestSecondChoiceOutlivesARestart(t *testing.T) {
	rival, before := newBalancer(t, "web"), newBalancer(t, "web")
	update(t, rival, newService())
	address := update(t, before, newService())
	rival.close()
	before.close()
	if got := update(t, newBalancer(t, "web"), serviceAt(address)); got != address {
		t.Errorf("it moved from %s to %s", address, got)
	}
}

func TestCloneLeavesItsStoppedOriginsAddress(t *testing.T) {
	origin := newBalancer(t, "dev/default/web")
	address := update(t, origin, newService())
	origin.close()
	if update(t, newBalancer(t, "copy/default/web"), serviceAt(address)) == address {
		t.Errorf("the clone has taken %s", address)
	}
}

func TestRequestedAddress(t *testing.T) {
	b, service := newBalancer(t, "web"), newService()
	automatic := update(t, b, service)
	for _, unusable := range []string{"127.0.0.1", "0.0.0.0", "::1", "soon"} {
		service.Spec.LoadBalancerIP = unusable
		if got := update(t, b, service, reasonAddressUnavailable); got != automatic {
			t.Errorf("asking for %s gave %s", unusable, got)
		}
	}
	service.Spec.LoadBalancerIP = "127.77.0.1"
	if got := update(t, b, service); got != "127.77.0.1" {
		t.Errorf("got %s", got)
	}
	update(t, newBalancer(t, "rival"), service, reasonAddressUnavailable)
}

func TestOneBadPortSparesTheOthers(t *testing.T) {
	b, service := newBalancer(t, "web"), newService()
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: 82, Protocol: corev1.ProtocolSCTP})
	t.Run("while the host has the port", func(t *testing.T) {
		testnet.Echo(t, testnet.Host(t), "0.0.0.0:80")
		update(t, b, service, reasonPortUnavailable, reasonProtocolUnsupported)
	})
	address := update(t, b, service, reasonProtocolUnsupported)
	testnet.Must(t, testnet.Reach(t, testnet.Host(t), "tcp", netip.MustParseAddrPort(address+":80")))
}
