package cluster

import (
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
	"raftup.dev/raftup/internal/state/nodefs"
)

// workloadPatience is how long a clone waits while no further pod gets ready.
// One may need what a clone lacks, and the clone is worth having without it.
const workloadPatience = 2 * time.Minute

// awaitWorkloads waits until the pods that were ready in the origin are ready
// here, and their Services know it. At first, their statuses are the origin's.
func (c *cloning) awaitWorkloads(ctx context.Context) error {
	fewest, progressed := -1, time.Now()
	return c.awaitAPI(ctx, "the workloads", c.controlPlaneProgram(nodefs.Kubelet), func(ctx context.Context, api kubernetes.Interface) error {
		late, err := latePods(ctx, api, c.booted)
		if err != nil || len(late) == 0 {
			return err
		}
		if fewest < 0 || len(late) < fewest {
			fewest, progressed = len(late), time.Now()
			patience.Reached(ctx, "%d pods to go", fewest)
		}
		c.report.Detail("%d to go", len(late))
		problem := fmt.Errorf("these pods were ready in the snapshot, and are not ready here: %s", strings.Join(late, ", "))
		if time.Since(progressed) < workloadPatience {
			return problem
		}
		c.report.Warnf("%v\nSee `raftup kubectl --name %s describe pod`.", problem, c.Spec.Name)
		return nil
	})
}

func latePods(ctx context.Context, api kubernetes.Interface, booted time.Time) (late []string, err error) {
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	started := map[types.UID]*corev1.Pod{}
	for _, pod := range pods.Items {
		if !wasReady(&pod, booted) {
			continue
		} else if isReadySince(&pod, booted) {
			started[pod.UID] = &pod
		} else {
			late = append(late, pod.Namespace+"/"+pod.Name)
		}
	}
	if len(late) > 0 {
		return late, nil
	}
	return staleEndpoints(ctx, api, started)
}

func podReadyCondition(pod *corev1.Pod) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// wasReady needs no record from the origin: a pod that was not ready there still has the old time on that condition.
func wasReady(pod *corev1.Pod, booted time.Time) bool {
	if pod.DeletionTimestamp != nil || pod.CreationTimestamp.After(booted) || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	ready := podReadyCondition(pod)
	return ready.Status == corev1.ConditionTrue || ready.LastTransitionTime.After(booted)
}

func isReadySince(pod *corev1.Pod, booted time.Time) bool {
	return podReadyCondition(pod).Status == corev1.ConditionTrue && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		return container.State.Running == nil || !container.State.Running.StartedAt.After(booted)
	})
}

// staleEndpoints names the pods that a Service still lists as unready, or under their address in the origin.
func staleEndpoints(ctx context.Context, api kubernetes.Interface, pods map[types.UID]*corev1.Pod) (stale []string, err error) {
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
				stale = append(stale, pod.Namespace+"/"+pod.Name)
			}
		}
	}
	return stale, nil
}
