package e2e

import (
	"errors"
	"net"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// awaitIngress returns a LoadBalancer Service's address.
func awaitIngress(t *testing.T, c *harness.Cluster, service *corev1.Service) (address string) {
	t.Helper()
	harness.Eventually(t, "the address of Service "+service.Name, func() error {
		current, err := c.Client.CoreV1().Services(service.Namespace).Get(t.Context(), service.Name, metav1.GetOptions{})
		if err != nil {
			return err
		} else if len(current.Status.LoadBalancer.Ingress) == 0 {
			return errors.New("it is pending")
		}
		address = current.Status.LoadBalancer.Ingress[0].IP
		return nil
	})
	return address
}

func TestLoadBalancer(t *testing.T) {
	t.Parallel()
	c, host := harness.Shared(t), testnet.Host(t)
	namespace := c.Namespace(t)
	server := harness.Pod(namespace, "echo", "worker-1", harness.Idle)
	onNode := harness.Pod(namespace, "on-node", "worker-2", harness.Idle)
	onNode.Spec.HostNetwork = true
	clients := map[string]*netns.Namespace{
		"the host":              host,
		"the server itself":     echoPod(t, c, server),
		"a pod on another node": c.PodNetwork(t, c.RunPod(t, harness.Pod(namespace, "client", "worker-2", harness.Idle))),
		"another node":          c.PodNetwork(t, c.RunPod(t, onNode)),
	}

	foreign := echoService(server, "foreign", corev1.ServiceTypeLoadBalancer, 8110)
	foreign.Spec.LoadBalancerClass = new("example.test/other")
	createEchoService(t, c, foreign)
	plain := echoService(server, "plain", corev1.ServiceTypeLoadBalancer, 8110)
	// As ingress controllers ask for.
	local := echoService(server, "local", corev1.ServiceTypeLoadBalancer, 8110)
	local.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	plainAddress, localAddress := awaitIngress(t, c, createEchoService(t, c, plain)), awaitIngress(t, c, createEchoService(t, c, local))
	if plainAddress == localAddress {
		t.Fatalf("both Services have %s", plainAddress)
	}
	for name, client := range clients {
		t.Run("from "+name, func(t *testing.T) {
			awaitEcho(t, client, plainAddress+":8110")
			awaitEcho(t, client, localAddress+":8110")
		})
	}
	kubectl := func(args ...string) string { return c.Kubectl(append(args, "--namespace", namespace)...).OK(t) }
	if ingress := kubectl("get", "service", "foreign", "-o", "jsonpath={.status.loadBalancer.ingress}"); ingress != "" {
		t.Errorf("a Service of another class got %s", ingress)
	}

	kubectl("patch", "service", "plain", "-p", `{"spec":{"type":"NodePort"}}`)
	awaitRefusal(t, host, plainAddress+":8110")
	kubectl("delete", "service", "local")
	awaitRefusal(t, host, localAddress+":8110")

	rival, err := net.Listen("tcp", "0.0.0.0:8111")
	harness.Must(t, err)
	defer rival.Close()
	blocked := awaitIngress(t, c, createEchoService(t, c, echoService(server, "blocked", corev1.ServiceTypeLoadBalancer, 8111)))
	harness.Eventually(t, "a warning", func() error {
		return harness.Contains(kubectl("get", "events", "--field-selector", "reason=HostPortUnavailable"), blocked+":8111/tcp is already in use")
	})
	rival.Close()
	awaitEcho(t, host, blocked+":8111")
}
