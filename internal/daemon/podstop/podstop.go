// Package podstop ends a node's pods as the kubelet would, but without telling
// the API, so that they run again when the node does.
package podstop

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/state/nodefs"
)

// What the kubelet notes on each container.
const (
	graceAnnotation   = "io.kubernetes.pod.terminationGracePeriod"
	preStopAnnotation = "io.kubernetes.container.preStopHandler"
	portsAnnotation   = "io.kubernetes.container.ports"
)

// runtimeMargin is how long containerd may take to answer, and to kill what has had its time.
const runtimeMargin = 20 * time.Second

// pod is one that has running containers.
type pod struct {
	namespace, name, sandbox string
	containers               []*cri.Container
}

func (p *pod) key() string { return p.namespace + "/" + p.name }

func (p *pod) grace() time.Duration {
	seconds, err := strconv.ParseInt(p.containers[0].Annotations[graceAnnotation], 10, 64)
	if err != nil {
		seconds = corev1.DefaultTerminationGracePeriodSeconds
	}
	// The API takes numbers that no Duration holds.
	return time.Duration(min(seconds, 1<<31)) * time.Second
}

// End gives each pod of this node its grace period, and returns once none runs.
// Those in kube-system go last, since the others may need DNS to the end.
// The kubelet is left suspended: the caller ends it, or calls Resume.
func End(ctx context.Context) error {
	podwatch.ClearReport()
	if unlock, err := disk.LockShared(ctx, nodefs.PrivateRunDir); err == nil {
		defer unlock()
	}
	defer keepSuspended()()
	if !nodefs.Self.Program(nodefs.Containerd).Running() {
		return nil
	}
	conn, err := Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	e := &ending{runtime: cri.NewRuntimeServiceClient(conn)}
	ordinary := e.endAll(ctx, func(p *pod) bool { return p.namespace != metav1.NamespaceSystem })
	awaitRelease(ctx)
	return errors.Join(ordinary, e.endAll(ctx, func(*pod) bool { return true }))
}

// UnderWay reports whether any process is in End.
func UnderWay() bool {
	unlock, err := disk.TryLock(nodefs.PrivateRunDir)
	if err == nil {
		unlock()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// Connect returns a connection to this node's containerd.
func Connect() (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+nodefs.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// suspended must not act while pods end. The kubelet would start them again, and
// the controller manager would take the silent nodes' pods out of their Services.
// An agent would replace a program that was killed.
var suspended = []string{nodefs.Kubelet, nodefs.ControllerManager}

// keepSuspended also catches a program that the agent starts later, long before it can act.
func keepSuspended() (stop func()) {
	signalSuspended(syscall.SIGSTOP)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
				signalSuspended(syscall.SIGSTOP)
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// Resume lets the node run on after End. The kubelet then starts the pods again.
func Resume() {
	podwatch.ClearReport()
	signalSuspended(syscall.SIGCONT)
}

func signalSuspended(signal syscall.Signal) {
	for _, name := range suspended {
		if program, err := nodefs.Self.Program(name).Open(); err == nil {
			_ = errors.Join(program.Signal(signal), program.Close()) // It may have ended.
		}
	}
}

// ending is the work of one End.
type ending struct {
	runtime cri.RuntimeServiceClient

	mu   sync.Mutex
	left map[string]podwatch.Pod
}

// endAll ends the chosen pods side by side.
func (e *ending) endAll(ctx context.Context, chosen func(*pod) bool) error {
	pods, err := e.runningPods(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	e.report(func() {
		e.left = map[string]podwatch.Pod{}
		for _, p := range pods {
			entry := podwatch.Pod{Name: p.key()}
			if chosen(p) {
				entry.Until = began.Add(p.grace())
			}
			e.left[p.sandbox] = entry
		}
	})
	var group sync.WaitGroup
	errs := make([]error, len(pods))
	for i, p := range pods {
		if !chosen(p) {
			continue
		}
		group.Go(func() {
			if errs[i] = e.endPod(ctx, p, began.Add(p.grace())); errs[i] == nil {
				e.report(func() { delete(e.left, p.sandbox) })
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (e *ending) report(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	podwatch.Report(slices.SortedFunc(maps.Values(e.left), func(a, b podwatch.Pod) int { return cmp.Compare(a.Name, b.Name) }))
}

func (e *ending) runningPods(ctx context.Context) ([]*pod, error) {
	ctx, cancel := context.WithTimeout(ctx, runtimeMargin)
	defer cancel()
	running, err := e.runtime.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}},
	})
	if err != nil {
		return nil, err
	}
	pods := map[string]*pod{}
	for _, container := range running.Containers {
		id := container.PodSandboxId
		if pods[id] == nil {
			pods[id] = &pod{namespace: kubelettypes.GetPodNamespace(container.Labels), name: kubelettypes.GetPodName(container.Labels), sandbox: id}
		}
		pods[id].containers = append(pods[id].containers, container)
	}
	return slices.Collect(maps.Values(pods)), nil
}
