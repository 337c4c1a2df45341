package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/network/loadbalancer"
	"raftup.dev/raftup/internal/state/home"
)

// loadBalancerWarnings names the ports of load balancers that the host keeps from an ordinary user.
func loadBalancerWarnings(ctx context.Context, folder home.Cluster) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	api, err := APIClient(folder)
	if err != nil {
		return nil // The status says already that the API does not answer.
	}
	services, err := api.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.type=" + string(corev1.ServiceTypeLoadBalancer)})
	if err != nil {
		return nil
	}
	for _, service := range services.Items {
		warnings = append(warnings, loadbalancer.RootOnlyPorts(&service, folder.Name)...)
	}
	return warnings
}
