package loadbalancer

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/network/forward"
)

// RootOnlyPorts explains each port of a Service that the host has refused to an ordinary user.
func RootOnlyPorts(service *corev1.Service, cluster string) (explanations []string) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		for _, port := range service.Spec.Ports {
			if slices.ContainsFunc(ingress.Ports, func(status corev1.PortStatus) bool {
				return status.Port == port.Port && status.Protocol == port.Protocol && status.Error != nil && *status.Error == reasonPortNeedsRoot
			}) {
				explanations = append(explanations, fmt.Sprintf("Service %s/%s: %s", service.Namespace, service.Name, explainRootOnly(port, cluster)))
			}
		}
	}
	return explanations
}

func explainRootOnly(port corev1.ServicePort, cluster string) string {
	text := fmt.Sprintf("Port %d works only inside the cluster, because the host keeps it for root: %s", port.Port, forward.AllowLowPort(uint16(port.Port)))
	if port.NodePort == 0 {
		return text
	}
	return fmt.Sprintf("%s, or publish it with `raftup port add --name %s %d:%d/%s`", text, cluster, 8000+port.Port, port.NodePort, strings.ToLower(string(port.Protocol)))
}
