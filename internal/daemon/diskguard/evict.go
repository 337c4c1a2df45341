package diskguard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelettypes "k8s.io/kubelet/pkg/types"
	"k8s.io/utils/ptr"

	"raftup.dev/raftup/internal/daemon/podstop"
)

const (
	// lowestCritical is the priority from which the kubelet evicts no pod.
	lowestCritical = 2_000_000_000
	// kubeletLag lets the kubelet hear that the pod has failed, so that it does not start it again.
	kubeletLag = time.Second
)

// evict ends a pod as the kubelet's own eviction would, which leaves it Failed with the reason Evicted.
func evict(ctx context.Context, api corev1client.CoreV1Interface, node string, uid types.UID, room int64) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	pods, err := api.Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return err
	}
	index := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.UID == uid })
	if index < 0 || ptr.Deref(pods.Items[index].Spec.Priority, 0) >= lowestCritical {
		return nil
	}
	pod := &pods.Items[index]
	message := fmt.Sprintf("The node was low on resource: ephemeral-storage. This pod was filling the host's disk, which had %d MiB left.", room>>20)
	patch, err := json.Marshal(corev1apply.Pod(pod.Name, pod.Namespace).WithUID(uid).
		WithStatus(corev1apply.PodStatus().WithPhase(corev1.PodFailed).WithReason("Evicted").WithMessage(message)))
	if err != nil {
		return err
	}
	if _, err := api.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	slog.Warn("evicted a pod that was filling the disk", "pod", pod.Namespace+"/"+pod.Name)
	time.Sleep(kubeletLag)
	return stopSandboxes(ctx, uid)
}

// stopSandboxes kills the pod's containers. The kubelet then removes them, with all that they wrote.
func stopSandboxes(ctx context.Context, uid types.UID) error {
	conn, err := podstop.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)
	sandboxes, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{
		Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{kubelettypes.KubernetesPodUIDLabel: string(uid)}},
	})
	for _, sandbox := range sandboxes.GetItems() {
		_, stopErr := runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: sandbox.Id})
		err = errors.Join(err, stopErr)
	}
	return err
}
