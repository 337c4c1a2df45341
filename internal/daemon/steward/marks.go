package steward

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"raftup.dev/raftup/internal/state/spec"
)

// markNodes brings a change of labels and taints to the Nodes that exist. Those that others have set stay.
func (s *Steward) markNodes(ctx context.Context, before, wanted *spec.Cluster) error {
	for _, node := range wanted.Members() {
		was, unknown := before.Member(node.Name)
		if unknown != nil || spec.Alike(was.Labels, node.Labels) && spec.Alike(was.Taints, node.Taints) {
			continue
		}
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return s.markNode(ctx, was, node) }); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("label and taint %s: %w", node.Name, err)
		}
	}
	return nil
}

func (s *Steward) markNode(ctx context.Context, was, wanted spec.Node) error {
	api, err := s.hostsClient()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	node := new(corev1.Node)
	if err := api.Get(ctx, client.ObjectKey{Name: wanted.Name}, node); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	for key := range was.Labels {
		delete(node.Labels, key)
	}
	for key, value := range wanted.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	own := slices.Concat(was.Taints, wanted.Taints)
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(own, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	}), wanted.Taints...)
	return api.Patch(ctx, node, patch)
}
