package stories

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

// slurmdPodStories have a real slurmd in a pod. Where an operator would set a node down, the story does.
func slurmdPodStories() []story {
	const worker = "pod slurm-worker-0"
	return []story{{
		name: "slinky-pod-oom", alone: 1, layout: slinky, slow: true,
		play: func(s *stage) {
			pod := s.startSlurmdPod()
			job := s.start(forever)
			s.kubectl("cordon", s.a)
			s.finish(pod)
			s.leaveSeat()
			s.await(job, "PENDING")
		},
		want: []want{
			{ask: "job 1", cause: why.OOMKilled, blame: worker, says: "which runs the slurmd of gpu-0, was OOM-killed on $A", runs: []why.Cause{why.OOMKilled, why.Queued}, despite: cordon},
			{ask: "node gpu-0", cause: why.OOMKilled, blame: worker, says: "is down in Slurm (Not responding) because container slurmd"},
		},
	}, {
		name: "slinky-pod-oom-and-restart", layout: slinky,
		play: func(s *stage) {
			pod := s.startSlurmdPod(restarted)
			job := s.start(forever)
			// Slurm does not miss a job that it has only just launched.
			time.Sleep(20 * time.Second)
			s.drain(slurmdPod)
			s.cue(pod)
			s.await(job, "PENDING")
		},
		want: []want{{ask: "job 1", cause: why.OOMKilled, blame: worker, says: "was requeued because container slurmd", runs: []why.Cause{why.OOMKilled, why.Queued}, despite: drainOf(slurmdPod)}},
	}, {
		name: "slinky-pod-deleted", layout: slinky,
		play: func(s *stage) {
			pod := s.startSlurmdPod()
			job := s.start(forever, "--no-requeue")
			s.kubectl("delete", "pod", pod.Name)
			s.setNode(slurmdPod, "DOWN", "slurm-operator: Pod is terminating")
			s.await(job, "NODE_FAIL")
		},
		want: []want{
			{ask: "job 1", cause: why.Deleted, blame: worker, says: "which runs the slurmd of gpu-0, was deleted"},
			{ask: "node gpu-0", cause: why.Deleted, blame: worker},
		},
	}, {
		name: "slinky-log-container-oom", layout: slinky,
		play: func(s *stage) {
			pod := s.startSlurmdPod(restarted, func(pod *corev1.Pod) {
				pod.Spec.Containers = append(s.pod("", onCue(eatsMemory), limited).Spec.Containers, pod.Spec.Containers...)
			})
			job := s.start(forever, "--no-requeue")
			s.cue(pod)
			s.AwaitPod(s, pod, hasRestarted(1))
			s.setNode(slurmdPod, "DOWN", "bad fan")
			s.await(job, "NODE_FAIL")
		},
		want: []want{{ask: "job 1", cause: why.SlurmNodeDown, blame: "slurm-node gpu-0", says: "bad fan", despite: &suspect{of: worker, change: "OOMKilled", word: "OOM", apart: true}}},
	}, {
		name: "sunk-pod-evicted", layout: sunk,
		play: func(s *stage) {
			pod := s.startSlurmdPod()
			job := s.start(forever)
			s.drain(slurmdPod)
			s.awaitLook()
			harness.Must(s, s.Client.CoreV1().Pods(pod.Namespace).EvictV1(s.Context(), &policyv1.Eviction{ObjectMeta: pod.ObjectMeta}))
			s.awaitGone(pod)
			s.setNode(slurmdPod, "DOWN", "k8s: pod deleted")
			s.await(job, "PENDING")
		},
		want: []want{{
			ask: "job 1", cause: why.Evicted, blame: "pod gpu-0", says: "was evicted from $A", runs: []why.Cause{why.Evicted, why.Queued},
			despite: &suspect{of: "slurm-node gpu-0", change: "new firmware", word: "firmware", apart: true},
		}},
	}, {
		name: "sunk-job-fails-then-pod-oom", layout: sunk,
		play: func(s *stage) {
			pod := s.startSlurmdPod()
			s.release(s.start(onRelease("exit 4")), "FAILED")
			s.finish(pod)
		},
		want: []want{
			{ask: "job 1", cause: why.JobFailed, says: "code 4", despite: &suspect{of: "pod gpu-0", change: "OOMKilled", word: "OOM", apart: true}},
			{ask: "node gpu-0", cause: why.OOMKilled, blame: "pod gpu-0", says: "was OOM-killed on $A"},
		},
	}, {
		name: "sunk-node-lost", alone: 1, layout: sunk,
		play: func(s *stage) {
			s.startSlurmdPod()
			s.start(forever)
			s.drain(slurmdPod)
			s.lose()
		},
		want: []want{
			{ask: "job 1", cause: why.NodeLost, blame: "node $A", says: "$A stopped responding", despite: drainOf(slurmdPod)},
			{ask: "node gpu-0", cause: why.NodeLost, blame: "node $A", says: "is a pod on $A, which stopped responding"},
			{ask: "node $A", cause: why.NodeLost, says: "job 1"},
		},
	}}
}
