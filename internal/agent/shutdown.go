package agent

import (
	"context"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"raftup.dev/raftup/internal/nodefs"
)

const (
	// longestGrace caps how long a container may take to end when its node stops.
	longestGrace    = 10 * time.Second
	graceAnnotation = "io.kubernetes.pod.terminationGracePeriod"
)

// StopPods lets each container end in good order. The other programs need no
// such care: they survive a power cut, and end with the sandbox.
func StopPods(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*longestGrace)
	defer cancel()
	// The kubelet goes first, or it would start the containers again.
	if err := nodefs.Self.Program(nodefs.Kubelet).Stop(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	conn, err := grpc.NewClient("unix://"+nodefs.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)
	running, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}},
	})
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, container := range running.Containers {
		grace := int64(longestGrace.Seconds())
		if own, err := strconv.ParseInt(container.Annotations[graceAnnotation], 10, 64); err == nil {
			grace = min(grace, own)
		}
		group.Go(func() error {
			_, err := runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.Id, Timeout: grace})
			return err
		})
	}
	return group.Wait()
}
