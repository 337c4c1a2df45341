package bundle

import (
	"context"
	"os"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/logs"
)

// addMachines asks several at once, since each that is away takes its time to fail.
func (w *writer) addMachines(ctx context.Context, folder home.Cluster) {
	cluster, err := folder.Load()
	if err != nil {
		return // The bundle has the description as it is.
	}
	var (
		group   errgroup.Group
		writing sync.Mutex
	)
	group.SetLimit(16)
	for _, machine := range cluster.Enrolled() {
		group.Go(func() error {
			for _, program := range nodefs.WorkerPrograms {
				piece, err := logs.OnMachine(folder, machine.Name, program).Next(ctx)
				writing.Lock()
				w.add(path.Join("nodes", machine.Name, program+".log"), piece.Text, err)
				writing.Unlock()
				if err != nil {
					break
				}
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is noted as a missing file.
	if len(cluster.Machines) > 0 {
		view, err := os.ReadFile(folder.HostsFile())
		w.add("hosts.json", view, err)
		if err := w.addMachinesPods(ctx, folder, cluster); err != nil {
			w.add("the logs of the machines' pods", nil, err)
		}
	}
}

// addMachinesPods asks the API for the logs of system pods, which a sandbox has in its folder.
func (w *writer) addMachinesPods(ctx context.Context, folder home.Cluster, cluster *spec.Cluster) error {
	config, err := clientcmd.BuildConfigFromFlags("", folder.Kubeconfig())
	if err != nil {
		return err
	}
	config.Timeout, config.QPS = requestTimeout, -1
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	pods, err := api.Pods("").List(ctx, metav1.ListOptions{Limit: maxObjects})
	if err != nil {
		return err
	}
	silent := map[string]bool{}
	for _, pod := range pods.Items {
		node := pod.Spec.NodeName
		for _, container := range pod.Spec.Containers {
			if !isSystem(pod.Namespace) || cluster.Machine(node) == nil || silent[node] {
				break
			}
			log, err := api.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(5000))}).DoRaw(ctx)
			w.add(path.Join("nodes", node, "pods", pod.Namespace+"_"+pod.Name, container.Name+".log"), log, err)
			// A container that has not started is a bad request.
			silent[node] = err != nil && !apierrors.IsBadRequest(err)
		}
	}
	return nil
}
