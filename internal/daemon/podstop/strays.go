package podstop

import (
	"context"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"github.com/containerd/containerd/api/services/containers/v1"
	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// EndStrays kills the containers that run although containerd's CRI service does not know them. It loses
// them when it starts on a full disk, and the kubelet would then run a second copy on the same volumes.
func EndStrays(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(namespaces.WithNamespace(ctx, "k8s.io"), time.Minute)
	defer cancel()
	conn, err := Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	strays, err := findStrays(ctx, conn)
	for _, id := range strays {
		slog.Warn("killing a container that containerd has lost", "container", id)
		// Each step fails if the container has been removed meanwhile.
		client := tasks.NewTasksClient(conn)
		_, _ = client.Kill(ctx, &tasks.KillRequest{ContainerID: id, Signal: uint32(syscall.SIGKILL), All: true})
		_, _ = client.Wait(ctx, &tasks.WaitRequest{ContainerID: id})
		_, _ = client.Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: id})
	}
	return err
}

// findStrays lists the tasks first, since the CRI service knows a container from before its task until after it.
func findStrays(ctx context.Context, conn *grpc.ClientConn) (strays []string, err error) {
	running, err := tasks.NewTasksClient(conn).List(ctx, new(tasks.ListTasksRequest))
	if err != nil || len(running.Tasks) == 0 {
		return nil, err
	}
	known, err := cri.NewRuntimeServiceClient(conn).ListContainers(ctx, new(cri.ListContainersRequest))
	if err != nil {
		return nil, err
	}
	for _, task := range running.Tasks {
		if slices.ContainsFunc(known.Containers, func(container *cri.Container) bool { return container.Id == task.ID }) {
			continue
		}
		stored, err := containers.NewContainersClient(conn).Get(ctx, &containers.GetContainerRequest{ID: task.ID})
		if err == nil && stored.Container.Labels["io.cri-containerd.kind"] == "container" {
			strays = append(strays, task.ID)
		}
	}
	return strays, nil
}
