package addon

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	hashutil "k8s.io/kubernetes/pkg/util/hash"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/spec"
)

// StartDNS makes CoreDNS's first pod as its controllers would,
// before they run. Its ReplicaSet adopts it later, by its labels. Replicas that are spread are left to the scheduler.
func StartDNS(ctx context.Context, api kubernetes.Interface, node string, authority []byte) error {
	const namespace = metav1.NamespaceSystem
	deployment, err := api.AppsV1().Deployments(namespace).Get(ctx, spec.DNSDeployment, metav1.GetOptions{})
	if err != nil || deployment.Status.ObservedGeneration > 0 || deployment.Spec.Template.Spec.Affinity != nil {
		return err
	}
	// Every pod mounts this. Its publisher takes it over.
	if err := ensure(ctx, api.CoreV1().ConfigMaps(namespace).Create, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-root-ca.crt"},
		Data:       map[string]string{"ca.crt": string(authority)},
	}); err != nil {
		return err
	}
	pod := firstPod(deployment, node)
	if err := service.Await(ctx, func(ctx context.Context) bool {
		_, err := api.SchedulingV1().PriorityClasses().Get(ctx, pod.Spec.PriorityClassName, metav1.GetOptions{})
		return !apierrors.IsNotFound(err)
	}); err != nil {
		return err
	}
	return ensure(ctx, api.CoreV1().Pods(namespace).Create, pod)
}

func firstPod(deployment *appsv1.Deployment, node string) *corev1.Pod {
	template := deployment.Spec.Template
	hash := templateHash(template)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: deployment.Name + "-" + hash + "-first", Labels: maps.Clone(template.Labels)},
		Spec:       *template.Spec.DeepCopy(),
	}
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	// The kubelet would refuse the pod if the Node had not got the selected label yet.
	pod.Spec.NodeName, pod.Spec.NodeSelector = node, nil
	// With no other pod to turn to, a probe could only add up to a second of waiting.
	container := &pod.Spec.Containers[0]
	container.ReadinessProbe = nil
	// So it has to be killed to leave the Service, and that must not take long.
	if alive := container.LivenessProbe; alive != nil {
		alive.PeriodSeconds, alive.FailureThreshold, alive.TerminationGracePeriodSeconds = 5, 4, new(int64(1))
	}
	return pod
}

// templateHash is controller.ComputeHash for a new Deployment. That package would cost every agent megabytes.
func templateHash(template corev1.PodTemplateSpec) string {
	sum := fnv.New32a()
	hashutil.DeepHashObject(sum, template)
	return rand.SafeEncodeString(fmt.Sprint(sum.Sum32()))
}

// ensure creates an object, unless its usual maker was quicker.
func ensure[T any](ctx context.Context, create func(context.Context, T, metav1.CreateOptions) (T, error), object T) error {
	if _, err := create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
