package target

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/state/nodefs"
)

// endPods gives the pods their grace period while the agent, and so their network, is
// still there. If it is interrupted, the node runs on.
func endPods(ctx context.Context) error {
	_ = podstop.End(ctx) // What does not end in good order is killed with the node's programs.
	if ctx.Err() != nil {
		podstop.Resume()
	}
	return context.Cause(ctx)
}

// removePods kills what still runs, and has containerd undo each pod's network, host ports included.
func removePods(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := podstop.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)
	pods, err := runtime.ListPodSandbox(ctx, new(cri.ListPodSandboxRequest))
	for _, pod := range pods.GetItems() {
		_, removeErr := runtime.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.Id})
		err = errors.Join(err, removeErr)
	}
	return err
}

// podEnding is the work of EndPods, which outlasts a call.
type podEnding struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (s *session) endPods(ctx context.Context, order machineapi.PodOrder) (machineapi.PodsLeft, error) {
	if err := requireKey(order.TunnelKey); err != nil {
		return machineapi.PodsLeft{}, err
	}
	if s.ending == nil {
		// A broken connection must not end this process while the kubelet is suspended.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ctx, cancel := context.WithCancel(ctx)
		s.ending = &podEnding{cancel, make(chan struct{})}
		go func() {
			defer close(s.ending.done)
			_ = podstop.End(ctx) // What does not end in good order is killed with the node's programs.
		}()
	}
	if order.Kill {
		s.ending.cancel()
		<-s.ending.done
		return machineapi.PodsLeft{Done: true}, removePods(ctx)
	}
	select {
	case <-s.ending.done:
		return machineapi.PodsLeft{Done: true}, nil
	case <-time.After(250 * time.Millisecond):
		pods, _ := podwatch.Left(nodefs.Self)
		return machineapi.PodsLeft{Pods: pods}, nil
	}
}

// resumePods lets a node run on whose removal was broken off.
func (s *session) resumePods() {
	if s.ending != nil {
		s.ending.cancel()
		<-s.ending.done
		podstop.Resume()
	}
}
