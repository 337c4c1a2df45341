package leader

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/base/service"
)

// completeNodes adds to each new Node what a kubelet may not set: its pod range
// and its labels. The range marks the Node as done, so later edits of labels stay.
func (l *leader) completeNodes(ctx context.Context) error {
	for l.awaitAPI(ctx) == nil {
		if err := l.watchNodes(ctx, l.client.CoreV1().Nodes()); err != nil {
			return err
		}
	}
	return nil
}

// watchNodes returns when the server ends the watch. A watch with no version begins with every Node.
func (l *leader) watchNodes(ctx context.Context, nodes corev1client.NodeInterface) error {
	events, err := nodes.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		registered, isNode := event.Object.(*corev1.Node)
		if !isNode {
			return fmt.Errorf("watch nodes: %v", event.Object)
		}
		node, err := l.Record.Last().Cluster().Member(registered.Name)
		if err != nil || event.Type == watch.Deleted || registered.Spec.PodCIDR != "" {
			continue
		}
		missing := corev1apply.Node(node.Name).WithUID(registered.UID).WithLabels(node.Labels).
			WithSpec(corev1apply.NodeSpec().WithPodCIDR(node.PodRange.String()).WithPodCIDRs(node.PodRange.String()))
		if _, err := nodes.Apply(ctx, missing, metav1.ApplyOptions{FieldManager: "raftup", Force: true}); err != nil {
			return err
		}
		service.Wake(l.visit)
	}
	return nil
}
