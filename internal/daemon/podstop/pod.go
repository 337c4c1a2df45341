package podstop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/component"
)

// lastChance is what the kubelet leaves a container whose hook or sidecars have used up the grace period.
const lastChance = 2 * time.Second

// endPod runs each container's preStop hook and then signals it. Sidecars get
// their signal once the others have ended, the last one first.
func (e *ending) endPod(ctx context.Context, p *pod, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(runtimeMargin))
	defer cancel()
	grace, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	sidecars := p.sidecars(grace)
	// turn is -1 for a main container. A sidecar waits for all with an earlier one.
	turn := func(container *cri.Container) int {
		return slices.Index(sidecars, kubelettypes.GetContainerName(container.Labels))
	}
	ended, errs := make([]chan struct{}, len(p.containers)), make([]error, len(p.containers))
	for i := range ended {
		ended[i] = make(chan struct{})
	}
	var group sync.WaitGroup
	for i, container := range p.containers {
		group.Go(func() {
			defer close(ended[i])
			if err := e.runPreStop(grace, p, container); err != nil {
				slog.Warn("a preStop hook has failed", "pod", p.key(), "error", err)
			}
			for j, other := range p.containers {
				if turn(other) < turn(container) {
					select {
					case <-ended[j]:
					case <-grace.Done():
					}
				}
			}
			left := max(time.Until(deadline), min(lastChance, p.grace()))
			_, errs[i] = e.runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.Id, Timeout: int64(math.Ceil(left.Seconds()))})
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("end the pod %s: %w", p.key(), err)
	}
	return nil
}

// sidecars names them in the order in which they end. Only the API can tell
// them from other containers, so without it all end at once.
func (p *pod) sidecars(ctx context.Context) (names []string) {
	if len(p.containers) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	described, err := p.describe(ctx)
	if err != nil {
		slog.Warn("cannot look for a pod's sidecars", "pod", p.key(), "error", err)
		return nil
	}
	for _, container := range slices.Backward(described.Spec.InitContainers) {
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			names = append(names, container.Name)
		}
	}
	return names
}

func (p *pod) describe(ctx context.Context) (*corev1.Pod, error) {
	node, err := component.Self()
	if err != nil {
		return nil, err
	}
	api, err := corev1client.NewForConfig(node.REST(identity.ForKubelet))
	if err != nil {
		return nil, err
	}
	return api.Pods(p.namespace).Get(ctx, p.name, metav1.GetOptions{})
}
