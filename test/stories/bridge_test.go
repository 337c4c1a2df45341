package stories

import (
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/why"
)

func bridgeJob(id string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Labels["scheduler.slinky.slurm.net/slurm-jobid"] = id }
}

func sunkJob(id string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations = map[string]string{"slurm.coreweave.com/job-id": id} }
}

// bridged does as Slinky's bridge: a job holds the pod's place, and is cancelled once the pod has ended.
func bridged(script string, end func(*stage, *corev1.Pod)) func(*stage) {
	return func(s *stage) {
		job := s.start(forever)
		pod := s.run(s.pod("a", onCue(script), limited, bridgeJob(job)))
		s.drain(s.a)
		end(s, pod)
		s.command("scancel", job)
		s.await(job, "CANCELLED")
	}
}

func bridgeStories() []story {
	return []story{{
		name: "bridge-pod-succeeds", layout: onNodes,
		play: bridged("true", (*stage).finish),
		want: []want{{ask: "job 1", cause: why.None, says: "job 1 succeeded", despite: drainOf("$A")}},
	}, {
		name: "bridge-pod-fails", layout: onNodes,
		play: bridged("exit 7", (*stage).finish),
		want: []want{{ask: "job 1", cause: why.ContainerFailed, blame: "pod a", says: "code 7", despite: drainOf("$A")}},
	}, {
		name: "bridge-pod-oom", layout: onNodes,
		play: bridged(eatsMemory, (*stage).finish),
		want: []want{{ask: "job 1", cause: why.OOMKilled, blame: "pod a", despite: drainOf("$A")}},
	}, {
		name: "bridge-pod-deleted", layout: onNodes,
		play: bridged("true", func(s *stage, pod *corev1.Pod) { s.kubectl("delete", "pod", pod.Name) }),
		want: []want{
			{ask: "job 1", cause: why.Deleted, blame: "pod a", despite: &suspect{of: "pod a", change: "code 143", word: "143"}},
			{ask: "pod a", cause: why.Deleted, despite: drainOf("$A")},
		},
	}, {
		name: "bridge-job-cancelled", layout: onNodes,
		play: func(s *stage) {
			job := s.start(forever)
			s.run(s.pod("a", exitsOnTerm, bridgeJob(job)))
			s.command("scancel", job)
			later()
			s.kubectl("delete", "pod", "a")
		},
		want: []want{
			{ask: "job 1", cause: why.Cancelled, despite: &suspect{of: "pod a", change: "deletion requested", word: "deleted"}},
			{ask: "pod a", cause: why.Deleted, says: "after its job 1 was cancelled"},
		},
	}, {
		name: "bridge-pod-waits", layout: onNodes,
		play: func(s *stage) {
			s.start(forever, "--exclusive")
			job := s.slurm.Submit(s, forever, "--nodelist="+s.a)
			s.CreatePod(s, s.pod("a", forever, scheduled, bridgeJob(job), func(pod *corev1.Pod) { pod.Spec.SchedulerName = "slurm-bridge-scheduler" }))
			s.await(job, "Resources")
		},
		want: []want{{ask: "pod a", cause: why.Queued, blame: "job 2", says: "its job 2 waits for the resources"}, {ask: "job 2", cause: why.Queued}},
	}}
}
