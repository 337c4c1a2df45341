package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/drain"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/state/spec"
)

// cordonReason is a field manager. A node stays cordoned while any manager says so, and so each undoes only its own.
type cordonReason string

const (
	forRemoval     cordonReason = "raftup-remove"
	forMaintenance cordonReason = "raftup-drain"
	forUpgrade     cordonReason = "raftup-upgrade"
)

// cordon passes over a node that is not registered.
func (c *Cluster) cordon(ctx context.Context, name string, reason cordonReason, cordoned bool) error {
	api, err := APIClient(c.Folder)
	if err != nil {
		return err
	}
	node, err := api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	wanted := applycorev1.Node(name).WithUID(node.UID)
	if cordoned {
		wanted.WithSpec(applycorev1.NodeSpec().WithUnschedulable(true))
	}
	_, err = api.CoreV1().Nodes().Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: string(reason), Force: true})
	return err
}

// evict moves a cordoned node's pods away. Its error names the disruption budgets that are in the way.
func (c *Cluster) evict(ctx context.Context, node spec.Node, ignoreBudgets bool) error {
	api, err := APIClient(c.Folder)
	if err != nil {
		return err
	}
	helper := &drain.Helper{
		Ctx: ctx, Client: api, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, DisableEviction: ignoreBudgets,
		GracePeriodSeconds:              -1,
		EvictErrorRetryDelay:            time.Second,
		OnPodDeletionOrEvictionFinished: func(pod *corev1.Pod, _ bool, _ error) { patience.Reached(ctx, "pod %s is gone", pod.UID) },
	}
	if node.Stopped {
		// No kubelet is there to confirm that a pod has ended.
		helper.GracePeriodSeconds, helper.DisableEviction = 0, true
	}
	defer podwatch.Watch(ctx, c.report, func() []podwatch.Pod { return evictedPods(ctx, api, node.Name) })()
	if err := drain.RunNodeDrain(helper, node.Name); err != nil {
		asking, cancel := patience.Afterwards(ctx)
		defer cancel()
		if blockers := blockingBudgets(asking, api, node.Name); len(blockers) > 0 {
			err = errors.New(strings.Join(blockers, "\n"))
		}
		return errors.Join(context.Cause(ctx), err)
	}
	return nil
}

func podsOn(ctx context.Context, api kubernetes.Interface, node string) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// evictedPods only serves to show progress, so it passes over a failure.
func evictedPods(ctx context.Context, api kubernetes.Interface, node string) (evicted []podwatch.Pod) {
	pods, _ := podsOn(ctx, api, node)
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			evicted = append(evicted, podwatch.Pod{Name: pod.Namespace + "/" + pod.Name, Until: pod.DeletionTimestamp.Time})
		}
	}
	return evicted
}

// blockingBudgets only serves to explain a failure, so it passes over its own.
func blockingBudgets(ctx context.Context, api kubernetes.Interface, node string) (blockers []string) {
	pods, _ := podsOn(ctx, api, node)
	budgets, err := api.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, budget := range budgets.Items {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || budget.Status.DisruptionsAllowed > 0 {
			continue
		}
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
			return pod.Namespace == budget.Namespace && pod.DeletionTimestamp == nil && selector.Matches(labels.Set(pod.Labels))
		}); i >= 0 {
			blockers = append(blockers, fmt.Sprintf("the PodDisruptionBudget %s/%s does not let the pod %s go", budget.Namespace, budget.Name, pods[i].Name))
		}
	}
	return blockers
}

// checkReplaceable refuses to evict pods that nothing would bring back.
func (c *Cluster) checkReplaceable(ctx context.Context, node string) error {
	api, err := APIClient(c.Folder)
	if err != nil {
		return err
	}
	pods, err := podsOn(ctx, api, node)
	var bare []string
	for _, pod := range pods {
		if ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed; !ended && pod.DeletionTimestamp == nil && metav1.GetControllerOf(&pod) == nil {
			bare = append(bare, pod.Namespace+"/"+pod.Name)
		}
	}
	if len(bare) > 0 {
		return fmt.Errorf("draining %s would end pods that nothing makes again: %s\nDelete them first, or add --force", node, strings.Join(bare, ", "))
	}
	return err
}
