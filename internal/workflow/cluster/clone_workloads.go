package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/state/nodefs"
)

// A pod may need what a clone lacks, and the clone is worth having without it.
const (
	// workloadPatience is how long a clone waits while no further pod gets ready.
	workloadPatience = 2 * time.Minute
	// stuckPatience takes its place if Kubernetes says of each pod that is left why it does not run.
	stuckPatience = 20 * time.Second
)

// awaitWorkloads waits until the pods that were ready in the origin are ready
// here, and their Services know it. At first, their statuses are the origin's.
func (c *cloning) awaitWorkloads(ctx context.Context) error {
	fewest, progressed := -1, time.Now()
	return c.awaitAPI(ctx, "the workloads", c.controlPlaneProgram(nodefs.Kubelet), func(ctx context.Context, api kubernetes.Interface) error {
		late, failed, err := latePods(ctx, api, c.booted)
		if err != nil {
			return err
		}
		if fewest < 0 || len(late) < fewest {
			fewest, progressed = len(late), time.Now()
			patience.Reached(ctx, "%d pods to go", fewest)
		}
		c.report.Detail("%d to go", len(late))
		lines, stuck := []string{}, false
		if len(late) > 0 && time.Since(progressed) > stuckPatience {
			lines, stuck = explainPods(ctx, api, late, c.booted)
		}
		if len(late) > 0 && !stuck && time.Since(progressed) < workloadPatience {
			return fmt.Errorf("%s and %d more pods are not ready", podTitle(late[0]), len(late)-1)
		}
		for _, pod := range failed {
			lines = append(lines, podTitle(pod)+": it has failed, and nothing restarts it")
		}
		if len(lines) > 0 {
			c.report.Warnf("these workloads of the snapshot are not ready here:\n  %s\nSee `raftup kubectl --name %s describe pod`.", strings.Join(lines, "\n  "), c.Spec.Name)
		}
		return nil
	})
}

func podTitle(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// explainPods gives each pod's last warning, and reports whether every one has a warning that keeps it from running.
func explainPods(ctx context.Context, api kubernetes.Interface, pods []*corev1.Pod, booted time.Time) (lines []string, stuck bool) {
	warnings := map[types.UID]string{}
	// Without them the pods are only named.
	if events, err := api.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.kind=Pod"}); err == nil {
		slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
		for _, event := range events.Items {
			if lastSeen(event).After(booted) {
				warnings[event.InvolvedObject.UID] = event.Message
			}
		}
	}
	stuck = true
	for _, pod := range pods {
		warning := warnings[pod.UID]
		stuck = stuck && warning != "" && !runsSince(pod, booted)
		lines = append(lines, podTitle(pod)+": "+printable.Brief(cmp.Or(warning, "it is not ready"), 300))
	}
	return lines, stuck
}

func lastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
}

// latePods also returns the pods that ran in the origin and will not run here.
func latePods(ctx context.Context, api kubernetes.Interface, booted time.Time) (late, failed []*corev1.Pod, err error) {
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	started := map[types.UID]*corev1.Pod{}
	for _, pod := range pods.Items {
		switch {
		case pod.Status.Phase == corev1.PodFailed && metav1.GetControllerOf(&pod) == nil && podReadyCondition(&pod).LastTransitionTime.After(booted):
			failed = append(failed, &pod)
		case !isAwaited(&pod, booted):
		case isReadySince(&pod, booted):
			started[pod.UID] = &pod
		default:
			late = append(late, &pod)
		}
	}
	if len(late) == 0 {
		late, err = staleEndpoints(ctx, api, started)
	}
	return late, failed, err
}

func podReadyCondition(pod *corev1.Pod) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// isAwaited needs no record from the origin: a pod that was not ready there still has the old time on that condition.
func isAwaited(pod *corev1.Pod, booted time.Time) bool {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	// Such a pod takes the place of one that was on a machine.
	if pod.CreationTimestamp.After(booted) {
		return metav1.GetControllerOf(pod) != nil && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	}
	ready := podReadyCondition(pod)
	return ready.Status == corev1.ConditionTrue || ready.LastTransitionTime.After(booted)
}

func isReadySince(pod *corev1.Pod, booted time.Time) bool {
	return podReadyCondition(pod).Status == corev1.ConditionTrue && runsSince(pod, booted)
}

func runsSince(pod *corev1.Pod, booted time.Time) bool {
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		return container.State.Running == nil || !container.State.Running.StartedAt.After(booted)
	})
}

// staleEndpoints names the pods that a Service still lists as unready, or under their address in the origin.
func staleEndpoints(ctx context.Context, api kubernetes.Interface, pods map[types.UID]*corev1.Pod) (stale []*corev1.Pod, err error) {
	list, err := api.DiscoveryV1().EndpointSlices("").List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelManagedBy + "=endpointslice-controller.k8s.io"})
	if err != nil {
		return nil, err
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef == nil || pods[endpoint.TargetRef.UID] == nil {
				continue
			}
			pod := pods[endpoint.TargetRef.UID]
			if ready := endpoint.Conditions.Ready; ready != nil && !*ready || !slices.Contains(endpoint.Addresses, pod.Status.PodIP) {
				stale = append(stale, pod)
			}
		}
	}
	return stale, nil
}
