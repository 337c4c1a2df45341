package addon

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/state/spec"
)

// replicas outlast the loss of one control plane. With two lost out of three, there is no API either.
const replicas = 2

// spreadAll makes each Deployment among the objects outlast any one of a replicated cluster's control planes.
func spreadAll(cluster *spec.Cluster, objects []runtime.Object) error {
	for i, object := range objects {
		if !isDeployment(object) {
			continue
		}
		deployment, isTyped := object.(*appsv1.Deployment)
		if loose, isLoose := object.(*unstructured.Unstructured); !isTyped && isLoose {
			deployment = new(appsv1.Deployment)
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(loose.Object, deployment); err != nil {
				return fmt.Errorf("read the Deployment %s: %w", loose.GetName(), err)
			}
		}
		spread(cluster, deployment)
		objects[i] = deployment
	}
	return nil
}

// spread changes the pods' template as machines come, which rolls the pods over to them. It stays
// the same as sandboxes leave, when a new pod might be sent to an API server that has just gone.
func spread(cluster *spec.Cluster, deployment *appsv1.Deployment) {
	deployment.Spec.Replicas = new(int32(min(replicas, len(cluster.ControlPlanes()))))
	pod := &deployment.Spec.Template.Spec
	pod.Tolerations, pod.TopologySpreadConstraints = tolerationsFor(cluster), nil
	pod.Affinity = &corev1.Affinity{
		NodeAffinity: towardsMachines(cluster),
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: deployment.Spec.Selector,
			// A new pod may join the old one that it replaces.
			MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}}},
	}
	container := &pod.Containers[0]
	// client-go would take 45 s to give up a connection to a server that is frozen or cut off.
	container.Env = append(container.Env,
		corev1.EnvVar{Name: "HTTP2_READ_IDLE_TIMEOUT_SECONDS", Value: "5"}, corev1.EnvVar{Name: "HTTP2_PING_TIMEOUT_SECONDS", Value: "5"})
	// Requests arrive until every node's routes have changed.
	container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}
}

// towardsMachines rules sandboxes out once the machines suffice. A mere preference would lose to a machine that is still starting.
func towardsMachines(cluster *spec.Cluster) *corev1.NodeAffinity {
	required := []corev1.NodeSelectorRequirement{{Key: spec.RoleLabel(spec.ControlPlane), Operator: corev1.NodeSelectorOpExists}}
	isMachine := corev1.NodeSelectorRequirement{Key: spec.MachineLabel, Operator: corev1.NodeSelectorOpExists}
	affinity := new(corev1.NodeAffinity)
	switch machines := len(cluster.ControlPlaneMachines()); {
	case machines == 0:
	case machines >= replicas || len(cluster.WithRole(spec.ControlPlane)) == 0:
		required = append(required, isMachine)
	default:
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{
			{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{isMachine}}},
		}
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: required}}}
	return affinity
}

// tolerationsFor names each taint, since a pod that tolerated all would be sent back to a node that is drained or away.
func tolerationsFor(cluster *spec.Cluster) (tolerations []corev1.Toleration) {
	keys := []string{spec.RoleLabel(spec.ControlPlane), "CriticalAddonsOnly", corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure}
	for _, node := range cluster.Members() {
		if node.Role == spec.ControlPlane {
			for _, taint := range node.Taints {
				keys = append(keys, taint.Key)
			}
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return tolerations
}
