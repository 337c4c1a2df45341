package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/test/harness"
)

func TestTopWorksWithTLSVerified(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	harness.Eventually(t, "figures for every node and for a pod", func() error {
		nodes, pods := c.Kubectl("top", "nodes"), c.Kubectl("top", "pods", "--namespace=kube-system")
		if strings.Count(nodes.Stdout, "Mi ") != 3 {
			return errors.New(nodes.String())
		}
		return harness.Contains(pods.String(), "coredns-")
	})
	setup := c.Kubectl("get", "--namespace=kube-system", "-o=yaml", "deployment/metrics-server", "apiservice/v1beta1.metrics.k8s.io").OK(t)
	if strings.Contains(setup, "insecure") || !strings.Contains(setup, "caBundle:") {
		t.Errorf("verification is off:\n%s", setup)
	}
}

func TestCAdvisorNamesContainers(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	harness.Eventually(t, "a series for CoreDNS's container", func() error {
		metrics := c.Kubectl("get", "--raw", "/api/v1/nodes/control-plane/proxy/metrics/cadvisor")
		if !strings.Contains(metrics.Stdout, `container_cpu_usage_seconds_total{container="coredns"`) {
			return errors.New("none in the kubelet's answer: " + metrics.Stderr)
		}
		return nil
	})
}

func TestLongAutoscalerFollowsMetrics(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	// Memory, because the autoscaler sets aside a new pod's first CPU readings.
	c.Apply(namespace, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "raftup.local/hello:1"}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 2
  metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 16Ki}}}]
`).OK(t)
	harness.Eventually(t, "a second replica", func() error {
		web, err := c.Client.AppsV1().Deployments(namespace).Get(t.Context(), "web", metav1.GetOptions{})
		if err == nil && web.Status.ReadyReplicas != 2 {
			return fmt.Errorf("%d are ready", web.Status.ReadyReplicas)
		}
		return err
	})
}
