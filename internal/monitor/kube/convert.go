package kube

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	resourcehelper "k8s.io/component-helpers/resource"

	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/state/vitals"
)

// maxText is the most bytes that are kept of a message.
const maxText = 4096

func (m Mapping) pod(pod *corev1.Pod) *state.Pod {
	small := &state.Pod{
		UID: string(pod.UID), Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, JobID: m.jobID(&pod.ObjectMeta), SlurmNode: slurmNodeOf(pod),
		Phase: pod.Status.Phase, Reason: shorten(pod.Status.Reason), Message: shorten(pod.Status.Message), Created: utc(pod.CreationTimestamp),
		Requests:   requests(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})),
		Containers: slices.Concat(containers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses, true), containers(pod.Spec.Containers, pod.Status.ContainerStatuses, false)),
	}
	if pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		small.Scheduler = shorten(pod.Spec.SchedulerName)
	}
	if pod.DeletionTimestamp != nil {
		small.Finalizers = pod.Finalizers
		// The timestamp is the end of the grace period.
		small.Terminating = utc(*pod.DeletionTimestamp)
		if grace := pod.DeletionGracePeriodSeconds; grace != nil {
			small.Terminating = small.Terminating.Add(-time.Duration(*grace) * time.Second)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled || c.Type == corev1.PodReady || c.Type == corev1.DisruptionTarget {
			small.Conditions = append(small.Conditions, condition(string(c.Type), c.Status, c.Reason, c.Message, c.LastTransitionTime))
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			small.Claims = append(small.Claims, claim.ClaimName)
		} else if volume.Ephemeral != nil {
			small.Claims = append(small.Claims, pod.Name+"-"+volume.Name)
		}
	}
	return small
}

func containers(specs []corev1.Container, statuses []corev1.ContainerStatus, init bool) []state.Container {
	small := make([]state.Container, len(statuses))
	for index, status := range statuses {
		container := state.Container{
			Name: status.Name, Init: init, Restarts: status.RestartCount,
			Exit: exit(status.State.Terminated), LastExit: exit(status.LastTerminationState.Terminated),
		}
		if waiting := status.State.Waiting; waiting != nil {
			container.WaitingReason, container.WaitingMessage = shorten(waiting.Reason), shorten(waiting.Message)
		}
		if running := status.State.Running; running != nil {
			container.Running = utc(running.StartedAt)
		}
		for at := range specs {
			if specs[at].Name == status.Name {
				container.Requests, container.MemoryLimit = requests(specs[at].Resources.Requests), specs[at].Resources.Limits.Memory().Value()
				container.FatalAtOnce = fatalAtOnce(&specs[at])
				container.Sidecar = init && specs[at].RestartPolicy != nil && *specs[at].RestartPolicy == corev1.ContainerRestartPolicyAlways
			}
		}
		small[index] = container
	}
	return small
}

func fatalAtOnce(container *corev1.Container) (probes []state.Probe) {
	if probe := container.LivenessProbe; probe != nil && probe.FailureThreshold == 1 {
		probes = append(probes, state.Liveness)
	}
	if probe := container.StartupProbe; probe != nil && probe.FailureThreshold == 1 {
		probes = append(probes, state.Startup)
	}
	return probes
}

func exit(from *corev1.ContainerStateTerminated) *state.Exit {
	if from == nil {
		return nil
	}
	return &state.Exit{Code: from.ExitCode, Reason: shorten(from.Reason), Message: shorten(from.Message), Started: utc(from.StartedAt), Finished: utc(from.FinishedAt)}
}

func requests(list corev1.ResourceList) state.Requests {
	sum := state.Requests{MilliCPU: list.Cpu().MilliValue(), MemoryBytes: list.Memory().Value()}
	for name, quantity := range list {
		if isGPU(string(name)) {
			sum.GPUs += quantity.Value()
		}
	}
	return sum
}

// isGPU knows the names under which device plugins offer whole GPUs and slices of them.
func isGPU(name string) bool {
	return strings.HasSuffix(name, "/gpu") || strings.HasPrefix(name, "nvidia.com/mig-") ||
		slices.Contains([]string{"nvidia.com/gpu.shared", "gpu.intel.com/i915", "gpu.intel.com/xe"}, name)
}

func (m Mapping) node(node *corev1.Node) *state.Node {
	small := &state.Node{Name: node.Name, SlurmName: m.SlurmName(&node.ObjectMeta), Created: utc(node.CreationTimestamp), Cordoned: node.Spec.Unschedulable}
	small.Vitals = vitals.Parse(node.Annotations[vitals.Annotation])
	for _, c := range node.Status.Conditions {
		small.Conditions = append(small.Conditions, condition(string(c.Type), c.Status, c.Reason, c.Message, c.LastTransitionTime))
	}
	return small
}

func condition(name string, status corev1.ConditionStatus, reason, message string, since metav1.Time) state.Condition {
	return state.Condition{Type: shorten(name), Status: status, Reason: shorten(reason), Message: shorten(message), Since: utc(since)}
}

func volume(claim *corev1.PersistentVolumeClaim) *state.Volume {
	small := &state.Volume{
		UID: string(claim.UID), Namespace: claim.Namespace, Name: claim.Name, Phase: claim.Status.Phase,
		Size: claim.Spec.Resources.Requests.Storage().String(), Node: shorten(claim.Annotations["volume.kubernetes.io/selected-node"]),
		Provisioner: shorten(claim.Annotations["volume.kubernetes.io/storage-provisioner"]),
	}
	if size := claim.Status.Capacity.Storage(); !size.IsZero() {
		small.Size = size.String()
	}
	if class := claim.Spec.StorageClassName; class != nil {
		small.Class = *class
	}
	return small
}

func event(from *corev1.Event) *state.Event {
	involved := from.InvolvedObject
	about := state.Ref{
		Kind: state.Kind(strings.ToLower(shorten(involved.Kind))), Key: shorten(string(involved.UID)), Namespace: involved.Namespace, Name: shorten(involved.Name),
	}
	switch involved.Kind {
	case "Node":
		about.Key, about.Namespace = about.Name, ""
	case "PersistentVolumeClaim":
		about.Kind = state.KindVolume
	case "Job":
		// Plain "job" is Slurm's.
		about.Kind = "job.batch"
	}
	var repeated time.Time
	if from.Series != nil {
		repeated = utc(metav1.Time(from.Series.LastObservedTime))
	}
	last := cmp.Or(repeated, utc(from.LastTimestamp), utc(metav1.Time(from.EventTime)), utc(from.CreationTimestamp))
	// The path is like spec.containers{main}.
	_, container, _ := strings.Cut(strings.TrimSuffix(involved.FieldPath, "}"), "{")
	return &state.Event{UID: string(from.UID), About: about, Container: container[:min(len(container), validation.DNS1123LabelMaxLength)], Reason: shorten(from.Reason), Message: shorten(from.Message), Last: last}
}

// utc also reads the epoch, which runtimes report for a container that never ran, as no time.
// So it does a year that protobuf can carry and JSON cannot, which would block the history.
func utc(t metav1.Time) time.Time {
	if t.Unix() <= 0 || t.UTC().Year() > 9999 {
		return time.Time{}
	}
	return t.UTC()
}

func shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
