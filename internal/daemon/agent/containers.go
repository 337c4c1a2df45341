package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/protocol/agentapi"
)

func listContainers(ctx context.Context, _ rpc.Nothing) ([]agentapi.Container, error) {
	conn, err := podstop.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	listed, err := cri.NewRuntimeServiceClient(conn).ListContainers(ctx, new(cri.ListContainersRequest))
	containers := []agentapi.Container{}
	for _, container := range listed.GetContainers() {
		containers = append(containers, agentapi.Container{
			ID:        container.GetId(),
			Namespace: container.GetLabels()[kubelettypes.KubernetesPodNamespaceLabel],
			Pod:       container.GetLabels()[kubelettypes.KubernetesPodNameLabel],
			Name:      container.GetMetadata().GetName(),
			Attempt:   container.GetMetadata().GetAttempt(),
			Image:     cmp.Or(container.GetImage().GetUserSpecifiedImage(), container.GetImage().GetImage()),
			State:     strings.ToLower(strings.TrimPrefix(container.GetState().String(), "CONTAINER_")),
			Created:   time.Unix(0, container.GetCreatedAt()).UTC(),
		})
	}
	slices.SortFunc(containers, func(a, b agentapi.Container) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod), a.Created.Compare(b.Created))
	})
	return containers, err
}
