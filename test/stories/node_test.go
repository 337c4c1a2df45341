package stories

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}"

func nodeStories() []story {
	return []story{{
		name: "requeue-after-loss", alone: 2, layout: onNodes, slow: true,
		play: func(s *stage) {
			job := s.start(forever)
			s.drain(s.a)
			s.lose()
			s.runAgain(job)
		},
		want: []want{{
			ask: "job 1", cause: why.NodeLost, blame: "node $A", says: "was requeued because its node $A stopped responding, and now is running on $B",
			runs: []why.Cause{why.NodeLost, why.None}, despite: drainOf("$A"),
		}},
	}, {
		name: "jobs-under-loss", alone: 1, layout: onNodes, slow: true,
		play: func(s *stage) {
			s.slurm.Submit(s, forever)
			job := s.start(forever, "--no-requeue")
			s.report(xid)
			s.run(s.pod("a", harness.Idle))
			s.lose()
			s.await(job, "NODE_FAIL")
		},
		want: []want{
			{ask: "job 1", cause: why.NodeLost, blame: "node $A", says: "was requeued because its node $A stopped responding", runs: []why.Cause{why.NodeLost, why.Queued}},
			{ask: "job 2", cause: why.NodeLost, blame: "node $A", says: "failed because its node $A stopped responding", despite: xidSign},
			{ask: "pod a", cause: why.NodeLost, blame: "node $A", says: "ended because its node $A stopped responding"},
			{ask: "node $A", cause: why.NodeLost, says: "is down in Slurm (Not responding)"},
		},
	}, {
		name: "oom-before-loss", alone: 1, layout: onNodes,
		play: func(s *stage) {
			job := s.start(onRelease("exit 1"))
			s.runToEnd(s.pod("a", eatsMemory, limited, sunkJob(job)))
			s.release(job, "FAILED")
			s.leaveSeat()
			// Kubernetes then has the node lost 110 s after the job's end.
			time.Sleep(time.Minute)
			s.lose()
		},
		want: []want{
			{ask: "job 1", cause: why.OOMKilled, blame: "pod a", says: "failed because its container main was OOM-killed on $A", despite: loss},
			{ask: "pod a", cause: why.OOMKilled, next: "limit of 64Mi", despite: loss},
		},
	}, {
		name: "failure-just-before-loss", alone: 1, layout: onNodes,
		play: func(s *stage) {
			s.runToEnd(s.pod("done", "true"))
			s.run(s.pod("deleted", exitsOnTerm))
			job := s.start(onRelease("exit 3"))
			s.kubectl("delete", "pod", "deleted")
			s.release(job, "FAILED")
			s.lose()
		},
		want: []want{
			{ask: "job 1", cause: why.JobFailed, says: "its script exited with code 3", despite: loss},
			{ask: "pod done", cause: why.None, says: "completed", despite: loss},
			{ask: "pod deleted", cause: why.Deleted, despite: loss},
		},
	}, {
		name: "node-lost", alone: 1, layout: onNodes,
		play: func(s *stage) {
			s.apply(claim)
			s.run(s.pod("a", harness.Idle, scheduled, claiming("data")))
			s.start(forever)
			s.report(xid)
			s.lose()
		},
		want: []want{
			{ask: "node $A", cause: why.NodeLost, says: "Slurm still has job 1 on it"},
			{ask: "job 1", cause: why.NodeLost, blame: "node $A", says: "is running, but its node $A stopped responding", despite: xidSign},
			{ask: "pod a", cause: why.NodeLost, blame: "node $A", says: "is out of reach", despite: xidSign},
			{ask: "volume data", cause: why.NodeLost, blame: "node $A", says: "is unreachable because its node $A stopped responding"},
		},
	}, {
		name: "set-down-then-switched-off", alone: 1, layout: onNodes,
		play: func(s *stage) {
			job := s.start(forever, "--no-requeue")
			s.setNode(s.a, "DOWN", "bad fan")
			s.await(job, "NODE_FAIL")
			s.lose()
		},
		want: []want{{ask: "job 1", cause: why.SlurmNodeDown, blame: "node $A", says: "failed because its node $A went down in Slurm (bad fan)", despite: loss}},
	}, {
		name: "node-deleted-under-slurm", alone: 1, layout: onNodes,
		play: func(s *stage) {
			pod := s.run(s.pod("a", harness.Idle))
			s.start(forever)
			s.report(xid)
			s.kubectl("delete", "node", s.a)
			s.leaveSeat()
			s.awaitGone(pod)
		},
		want: []want{
			{ask: "node $A", cause: why.Deleted, says: "was deleted from Kubernetes, but Slurm still has job 1 on it", next: "State=DRAIN"},
			{ask: "job 1", cause: why.NodeDeleted, blame: "node $A", says: "is running, but its node $A was deleted from Kubernetes", despite: xidSign},
			{ask: "pod a", cause: why.NodeDeleted, blame: "node $A"},
		},
	}, {
		name: "power-cut", alone: 1,
		play: func(s *stage) {
			pod := s.run(s.pod("a", harness.Idle))
			s.report(xid)
			harness.Kill(s, s.Folder.Sandbox(s.a))
			s.Raftup("node", "start", s.a).OK(s)
			s.AwaitPod(s, pod, harness.Ended)
			s.awaitReady(corev1.ConditionTrue)
		},
		want: []want{{ask: "pod a", cause: why.NodeRestarted, blame: "node $A", says: "its node $A restarted", despite: xidSign}},
	}, {
		name: "kubectl-drain-under-slurm", alone: 1, layout: onNodes,
		play: func(s *stage) {
			s.run(s.pod("a", exitsOnTerm))
			s.start(forever)
			s.kubectl("drain", s.a, "--force", "--ignore-daemonsets", "--pod-selector=app=a")
		},
		want: []want{
			{ask: "node $A", cause: why.Cordoned, says: "is cordoned, but Slurm still has job 1 on it", next: "raftup node drain $A"},
			{ask: "pod a", cause: why.Evicted, says: "as kubectl drain does"},
			{ask: "job 1", cause: why.None, says: "is running", despite: cordon},
		},
	}, {
		name: "gpu-memory-errors", alone: 1, layout: onNodes,
		play: func(s *stage) {
			job := s.start(onRelease("exit 4"))
			s.report("GcmSmiEccProblem")
			s.drain(s.a)
			s.release(job, "FAILED")
		},
		want: []want{
			{ask: "node $A", cause: why.NodeCondition, says: "has a GPU with too many memory errors (GcmSmiEccProblem=True)", next: "nvidia-smi"},
			{ask: "job 1", cause: why.JobFailed, says: "code 4", despite: &suspect{of: "node $A", change: "GcmSmiEccProblem=True", word: "GPU", apart: true}},
		},
	}, {
		name: "node-low-on-memory", alone: 1, memory: "256Mi",
		play: func(s *stage) {
			small := s.run(s.pod("small", onCue("exit 6"), limited))
			s.runToEnd(s.pod("big", "dd if=/dev/zero bs=270M count=1 | sleep 3600"))
			s.finish(small)
		},
		want: []want{
			{ask: "pod big", cause: why.Evicted, says: "low on resource: memory"},
			{ask: "pod small", cause: why.ContainerFailed, says: "code 6", despite: &suspect{of: "node $A", change: "MemoryPressure=True", word: "pressure", apart: true}},
			{ask: "node $A", cause: why.NodeCondition, says: "is low on memory"},
		},
	}, {
		name: "maintenance", layout: onNodes,
		play: func(s *stage) {
			s.command("scontrol", "create", "reservation", "StartTime=now", "Duration=60", "Users=root", "Flags=maint", "Nodes="+s.a)
			s.await(s.slurm.Submit(s, forever, "--nodelist="+s.a), "ReqNodeNotAvail")
		},
		want: []want{
			{ask: "node $A", cause: why.Maintenance, says: "is reserved for maintenance"},
			{ask: "job 1", cause: why.Maintenance, blame: "node $A", says: "maintenance"},
		},
	}, {
		// Its slurmd is not restarted, so the node never counts as up.
		name: "powering-up", layout: onNodes, settings: []string{"SuspendProgram=/bin/true", "ResumeProgram=/bin/true", "SuspendTime=600", "SuspendTimeout=1", "ResumeTimeout=600"},
		play: func(s *stage) {
			s.setNode(s.a, "POWER_DOWN", "saves power")
			harness.Eventually(s, "the node to power down", func() error {
				return harness.Contains(s.slurm.Run("scontrol", "show", "node", s.a).Stdout, "POWERED_DOWN")
			})
			s.await(s.slurm.Submit(s, forever, "--nodelist="+s.a), "CONFIGURING")
			harness.Eventually(s, "the node to power up", func() error {
				return harness.Contains(s.slurm.Run("scontrol", "show", "node", s.a).Stdout, "POWERING_UP")
			})
		},
		want: []want{{ask: "node $A", cause: why.None, says: "is powering up"}, {ask: "job 1", cause: why.None, says: "waits for them to boot"}},
	}, {
		name: "controller-stops", layout: onNodes,
		play: func(s *stage) {
			s.start(forever)
			s.slurm.StopController(s)
		},
		want: []want{{ask: "job 1", cause: why.None, says: "is running on $A. That was so at ", silent: true}},
	}}
}
