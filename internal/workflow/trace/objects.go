package trace

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Nodes marks each stage that a node reaches, until ctx ends.
func (t *Timeline) Nodes(ctx context.Context, api corev1client.CoreV1Interface) {
	follow(ctx, t, api.Nodes().Watch, func(node *corev1.Node) (Row, []string) {
		stages := []string{"registered"}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				stages = append(stages, "Ready")
			}
		}
		return Row{"Nodes", node.Name}, stages
	})
}

// Pods marks each stage that a pod reaches, until ctx ends.
func (t *Timeline) Pods(ctx context.Context, api corev1client.CoreV1Interface) {
	follow(ctx, t, api.Pods(metav1.NamespaceAll).Watch, func(pod *corev1.Pod) (Row, []string) {
		stages := []string{string(pod.Status.Phase)}
		for _, condition := range pod.Status.Conditions {
			if condition.Status == corev1.ConditionTrue {
				stages = append(stages, string(condition.Type))
			}
		}
		return Row{"Pods", pod.Namespace + "/" + pod.Name}, stages
	})
}

// follow goes by when it sees a stage, since objects hold their times in whole seconds.
func follow[T any](ctx context.Context, t *Timeline, open func(context.Context, metav1.ListOptions) (watch.Interface, error), stagesOf func(*T) (Row, []string)) {
	type reached struct {
		row   Row
		stage string
	}
	marked := map[reached]bool{}
	for ; ctx.Err() == nil; time.Sleep(sampleInterval) {
		changes, err := open(ctx, metav1.ListOptions{})
		if err != nil {
			continue
		}
		for change := range changes.ResultChan() {
			object, isExpected := any(change.Object).(*T)
			if !isExpected {
				continue
			}
			row, stages := stagesOf(object)
			for _, stage := range stages {
				if !marked[reached{row, stage}] {
					marked[reached{row, stage}] = true
					t.mark(row, stage)
				}
			}
		}
	}
}
