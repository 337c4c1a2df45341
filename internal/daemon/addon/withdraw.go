package addon

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// replicaLabels select the pods of each add-on that is spread.
var replicaLabels = []struct{ namespace, labels string }{
	{metav1.NamespaceSystem, "k8s-app=" + dnsService},
	{metav1.NamespaceSystem, "k8s-app=" + MetricsName},
	{systemNamespace, "app.kubernetes.io/name=raftup-operator"},
}

// Withdraw takes the add-ons' pods on silent nodes out of their Services, where another replica is ready.
// Kubernetes does the same after 50 s, in which half of all requests would be lost. A kubelet that returns undoes it.
func Withdraw(ctx context.Context, api corev1client.PodsGetter, silent []string) error {
	for _, selection := range replicaLabels {
		client := api.Pods(selection.namespace)
		pods, err := client.List(ctx, metav1.ListOptions{LabelSelector: selection.labels})
		if err != nil {
			return err
		}
		ready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return readiness(&pod) == nil })
		if !slices.ContainsFunc(ready, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp == nil && !slices.Contains(silent, pod.Spec.NodeName)
		}) {
			continue
		}
		for _, pod := range ready {
			if !slices.Contains(silent, pod.Spec.NodeName) {
				continue
			}
			*readiness(&pod) = corev1.PodCondition{
				Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
				Reason: "NodeSilent", Message: "Its node does not answer another control plane",
			}
			// Each control plane tries.
			if _, err := client.UpdateStatus(ctx, &pod, metav1.UpdateOptions{}); err != nil && !apierrors.IsConflict(err) {
				return err
			}
		}
	}
	return nil
}

// readiness is nil for a pod that is not ready.
func readiness(pod *corev1.Pod) *corev1.PodCondition {
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
