package keeper

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
)

// poll looks until nothing stands in the way, or until the caller is due an answer.
func poll(ctx context.Context, look func() ([]keeperapi.Obstacle, error)) (progress keeperapi.Progress, err error) {
	due := time.Now().Add(keeperapi.AnswerWithin)
	waitErr := service.Await(ctx, func(context.Context) bool {
		progress.Obstacles, err = look()
		return err != nil || len(progress.Obstacles) == 0 || time.Now().After(due)
	})
	return progress, cmp.Or(waitErr, err)
}

func (k *keeper) awaitNodes(ctx context.Context, goal keeperapi.NodeGoal) (keeperapi.Progress, error) {
	api, err := k.nodesClient()
	if err != nil {
		return keeperapi.Progress{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*reach.APIPatience)
	defer cancel()
	return poll(ctx, func() ([]keeperapi.Obstacle, error) {
		registered, err := api.Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return k.lateNodes(goal, registered.Items), nil
	})
}

func (k *keeper) lateNodes(goal keeperapi.NodeGoal, registered []corev1.Node) (late []keeperapi.Obstacle) {
	for _, name := range goal.Names {
		kubelet := k.folder.Node(name).Program(nodefs.Kubelet)
		problem := errors.New("has no running kubelet")
		if kubelet.Running() {
			problem = apistate.CheckNode(apistate.FindNode(registered, name), kubelet.Started(), goal.Ready)
		}
		if problem != nil {
			late = append(late, keeperapi.Obstacle{Problem: name + " " + problem.Error(), Suspect: kubelet})
		}
	}
	return late
}

func (k *keeper) newNodesClient() (*corev1client.CoreV1Client, error) {
	api, err := k.reach.REST(identity.Keeper)
	if err != nil {
		return nil, err
	}
	return corev1client.NewForConfig(api)
}
