package stories

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

func failingProbe(failures int32) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"false"}}}, PeriodSeconds: 2, TimeoutSeconds: 10, FailureThreshold: failures}
}

func withSidecar(pod *corev1.Pod) {
	pod.Spec.InitContainers = []corev1.Container{{Name: "proxy", Image: harness.Busybox, Command: []string{"sh", "-c", exitsOnTerm}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
}

func podStories() []story {
	const deletions = 7
	var deleted []want
	for index := range deletions {
		name := fmt.Sprint("pod a", index)
		deleted = append(deleted, want{ask: name, cause: why.Deleted, despite: &suspect{of: name, change: "code 143", word: "143"}})
	}
	return []story{{
		name: "deleted",
		play: func(s *stage) {
			for index := range deletions {
				s.run(s.pod(fmt.Sprint("a", index), fmt.Sprintf("trap 'sleep 0.%d; exit 143' TERM; sleep 3600 & wait", index)))
			}
			s.kubectl("delete", "pods", "--all")
		},
		want: deleted,
	}, {
		name: "deleted-after-a-crash",
		play: func(s *stage) {
			pod := s.run(s.pod("a", "[ -e /data/crashed ] && exec sleep 3600; touch /data/crashed; exit 9", restarted, mounting(corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)})))
			s.AwaitPod(s, pod, func(pod *corev1.Pod) bool { return hasRestarted(1)(pod) && harness.Ready(pod) })
			// As its first process, sleep ignores SIGTERM.
			s.kubectl("delete", "pod", "a", "--grace-period=3")
		},
		want: []want{{ask: "pod a", cause: why.Deleted, despite: &suspect{of: "pod a", change: "code 9", word: "code"}}},
	}, {
		name: "fails-then-deleted",
		play: func(s *stage) {
			s.runToEnd(s.pod("a", "exit 3"))
			s.kubectl("delete", "pod", "a")
		},
		want: []want{{ask: "pod a", cause: why.ContainerFailed, says: "code 3", despite: &suspect{of: "pod a", change: "deleted", word: " was deleted"}}},
	}, {
		name: "held-by-finalizer",
		play: func(s *stage) {
			pod := s.run(s.pod("a", exitsOnTerm, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/keep"} }))
			s.kubectl("delete", "pod", "a", "--wait=false")
			s.AwaitPod(s, pod, harness.Ended)
		},
		want: []want{{ask: "pod a", cause: why.Deleted, says: "the finalizer example.com/keep"}},
	}, {
		name: "pod-command-not-found",
		play: func(s *stage) { s.runToEnd(s.pod("a", "no-such-command")) },
		want: []want{{ask: "pod a", cause: why.ContainerFailed, says: "code 127 (command not found)", next: "kubectl logs"}},
	}, {
		name: "pod-segfault",
		play: func(s *stage) { s.runToEnd(s.pod("a", `sh -c 'kill -SEGV $$$$'; exit $?`)) },
		want: []want{{ask: "pod a", cause: why.ContainerFailed, says: "SIGSEGV"}},
	}, {
		name: "crash-loop",
		play: func(s *stage) { s.AwaitPod(s, s.CreatePod(s, s.pod("a", "exit 8", restarted)), hasRestarted(2)) },
		want: []want{{ask: "pod a", cause: why.ContainerFailed, says: "code 8", next: "--previous"}},
	}, {
		name: "init-container-fails",
		play: func(s *stage) {
			s.runToEnd(s.pod("a", forever, func(pod *corev1.Pod) {
				pod.Spec.InitContainers = []corev1.Container{{Name: "fetch", Image: harness.Busybox, Command: []string{"sh", "-c", "exit 2"}}}
			}))
		},
		want: []want{{ask: "pod a", cause: why.ContainerFailed, says: "its container fetch exited with code 2"}},
	}, {
		name: "sidecar-is-stopped",
		play: func(s *stage) {
			s.runToEnd(s.pod("good", "sleep 2", withSidecar))
			s.runToEnd(s.pod("bad", "sleep 2; exit 4", withSidecar))
		},
		want: []want{
			{ask: "pod good", cause: why.None, says: "completed", despite: &suspect{of: "pod good", change: "proxy exited with code 143", word: "proxy"}},
			{ask: "pod bad", cause: why.ContainerFailed, says: "main exited with code 4", despite: &suspect{of: "pod bad", change: "proxy exited with code 143", word: "proxy"}},
		},
	}, {
		name: "liveness-probe",
		play: func(s *stage) {
			s.runToEnd(s.pod("a", exitsOnTerm, func(pod *corev1.Pod) { pod.Spec.Containers[0].LivenessProbe = failingProbe(2) }))
		},
		want: []want{{ask: "pod a", cause: why.ProbeFailed, says: "Liveness probe failed", despite: &suspect{of: "pod a", change: "code 143", word: "143"}}},
	}, {
		name: "probe-that-allows-no-failure",
		play: func(s *stage) {
			s.runToEnd(s.pod("a", exitsOnTerm, func(pod *corev1.Pod) {
				pod.Spec.Containers[0].StartupProbe = failingProbe(1)
				pod.Spec.Containers[0].StartupProbe.InitialDelaySeconds = 3
			}))
		},
		want: []want{{ask: "pod a", cause: why.ProbeFailed, says: "Startup probe failed", despite: &suspect{of: "pod a", change: "code 143", word: "143"}}},
	}, {
		name: "fails-after-a-failed-probe",
		play: func(s *stage) {
			pod := s.run(s.pod("a", onCue("exit 5"), func(pod *corev1.Pod) { pod.Spec.Containers[0].LivenessProbe = failingProbe(1000) }))
			s.awaitEvent("Unhealthy")
			s.finish(pod)
		},
		want: []want{{ask: "pod a", cause: why.ContainerFailed, says: "code 5", despite: &suspect{of: "pod a", change: "Liveness probe failed", word: "liveness"}}},
	}, {
		name: "active-deadline",
		play: func(s *stage) {
			s.runToEnd(s.pod("a", exitsOnTerm, func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(15)) }))
		},
		want: []want{{ask: "pod a", cause: why.TimeLimit, says: "activeDeadlineSeconds"}},
	}, {
		name: "fills-its-empty-dir",
		play: func(s *stage) {
			small := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1Mi"))}}
			s.runToEnd(s.pod("a", "head -c 4000000 /dev/zero >/data/file; "+exitsOnTerm, mounting(small)))
		},
		want: []want{{ask: "pod a", cause: why.Evicted, says: "exceeds the limit"}},
	}, {
		name: "preempted-pod",
		play: func(s *stage) {
			onePort := func(pod *corev1.Pod) {
				pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 6000, HostPort: 6000}}
			}
			s.apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 100}")
			pod := s.run(s.pod("a", exitsOnTerm, scheduled, onePort))
			s.CreatePod(s, s.pod("urgent", exitsOnTerm, scheduled, onePort, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "urgent" }))
			s.awaitGone(pod)
		},
		want: []want{{ask: "pod a", cause: why.Preempted, despite: &suspect{of: "pod a", change: "code 143", word: "143"}}},
	}, {
		name: "tainted", alone: 1,
		play: func(s *stage) {
			pod := s.run(s.pod("a", exitsOnTerm))
			s.report(xid)
			s.kubectl("taint", "node", s.a, "repair=now:NoExecute")
			s.awaitGone(pod)
		},
		want: []want{{ask: "pod a", cause: why.Evicted, says: "NoExecute taint", despite: xidSign}},
	}}
}
