package stories

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

func greedy(pod *corev1.Pod) {
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("5000")}
}

func waitingPodStories() []story {
	return []story{{
		name: "wrong-tag",
		play: func(s *stage) {
			harness.Eventually(s, "the kubelet to list its images", func() error {
				node, err := s.Client.CoreV1().Nodes().Get(s.Context(), s.a, metav1.GetOptions{})
				if err != nil {
					return err
				}
				return harness.Contains(node.Status.String(), harness.Busybox)
			})
			untagged, _, _ := strings.Cut(harness.Busybox, ":")
			pod := s.CreatePod(s, s.pod("a", forever, func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = untagged }))
			s.AwaitPod(s, pod, waitsFor("ImagePullBackOff"))
		},
		want: []want{{ask: "pod a", cause: why.CannotStart, says: "though $A has " + harness.Busybox, next: harness.Busybox}},
	}, {
		name: "missing-secret",
		play: func(s *stage) {
			pod := s.CreatePod(s, s.pod("a", forever, func(pod *corev1.Pod) {
				pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "token"}}}}
			}))
			s.AwaitPod(s, pod, waitsFor("CreateContainerConfigError"))
			s.CreatePod(s, s.pod("deleted", forever, func(other *corev1.Pod) { other.Spec.Containers[0].EnvFrom = pod.Spec.Containers[0].EnvFrom }))
			s.AwaitPod(s, s.pod("deleted", ""), waitsFor("CreateContainerConfigError"))
			s.kubectl("delete", "pod", "deleted")
		},
		want: []want{
			{ask: "pod a", cause: why.CannotStart, says: `secret "token" not found`},
			{ask: "pod deleted", cause: why.CannotStart, says: "never ran because"},
		},
	}, {
		name: "missing-config-map",
		play: func(s *stage) {
			s.CreatePod(s, s.pod("a", forever, mounting(corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}})))
			s.awaitEvent("FailedMount")
		},
		want: []want{{ask: "pod a", cause: why.CannotStart, says: `configmap "settings" not found`}},
	}, {
		name: "missing-program",
		play: func(s *stage) {
			s.runToEnd(s.pod("a", "", func(pod *corev1.Pod) { pod.Spec.Containers[0].Command = []string{"/no/such/program"} }))
		},
		want: []want{{ask: "pod a", cause: why.CannotStart, says: "/no/such/program"}},
	}, {
		name: "fits-nowhere",
		play: func(s *stage) {
			s.CreatePod(s, s.pod("a", forever, scheduled, greedy))
			s.awaitEvent("FailedScheduling")
		},
		want: []want{{ask: "pod a", cause: why.Unschedulable, says: "Insufficient cpu"}},
	}, {
		name: "refused-by-kubelet",
		play: func(s *stage) { s.runToEnd(s.pod("a", forever, greedy)) },
		want: []want{{ask: "pod a", cause: why.PodFailed, says: "has too little cpu left"}},
	}, {
		name: "gated",
		play: func(s *stage) {
			s.CreatePod(s, s.pod("a", forever, scheduled, func(pod *corev1.Pod) {
				pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
			}))
		},
		want: []want{{ask: "pod a", cause: why.Unschedulable, says: "scheduling gate"}},
	}, {
		name: "claim-refused",
		play: func(s *stage) {
			s.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: odd}, provisioner: volumes.raftup.dev, volumeBindingMode: WaitForFirstConsumer, parameters: {plugin: mkdir}}")
			s.apply(strings.Replace(claim, "spec: {", "spec: {storageClassName: odd, selector: {matchLabels: {disk: fast}}, ", 1))
			s.CreatePod(s, s.pod("a", forever, scheduled, claiming("data")))
			s.awaitEvent("ProvisioningFailed")
		},
		want: []want{
			{ask: "pod a", cause: why.CannotStart, blame: "volume data", says: "its claim data was refused a volume (ProvisioningFailed: "},
			{ask: "volume data", cause: why.VolumeFailed, says: "selector"},
		},
	}, {
		name: "never-ready",
		play: func(s *stage) {
			s.CreatePod(s, s.pod("a", exitsOnTerm, func(pod *corev1.Pod) { pod.Spec.Containers[0].ReadinessProbe = failingProbe(1) }))
			s.awaitEvent("Unhealthy")
		},
		want: []want{{ask: "pod a", cause: why.ProbeFailed, says: "is not ready because it fails a check (Readiness probe failed"}},
	}}
}
