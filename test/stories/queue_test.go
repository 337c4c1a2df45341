package stories

import (
	"raftup.dev/raftup/internal/monitor/why"
)

func queueStories() []story {
	return []story{{
		name: "qos-limit", layout: onNodes, accounting: true, settings: []string{"AccountingStorageEnforce=limits,qos"},
		play: func(s *stage) {
			s.command("sacctmgr", "--immediate", "modify", "qos", "normal", "set", "MaxJobsPerUser=1")
			s.start(forever)
			s.drain(s.b)
			s.await(s.slurm.Submit(s, forever), "QOSMaxJobsPerUserLimit")
		},
		want: []want{{
			ask: "job 2", cause: why.Queued, says: "the limit on running jobs that its QOS sets for each user (QOSMaxJobsPerUserLimit)", next: "sacctmgr",
			despite: &suspect{of: "slurm-node $B", change: "set to drain", word: "drain"},
		}},
	}, {
		name: "array-task-fails", layout: onNodes,
		play: func(s *stage) {
			array := s.slurm.Submit(s, `[ "$SLURM_ARRAY_TASK_ID" != 1 ] || exit 3; `+forever, "--array=1-6%1")
			s.await(array+"_2", "RUNNING")
			s.await(array+"_5", "JobArrayTaskLimit")
		},
		want: []want{
			{ask: "job 1", cause: why.JobFailed, says: "job 1_1 failed"},
			{ask: "job 1_2", cause: why.None, says: "is running"},
			{ask: "job 1_5", cause: why.Queued, says: "as many tasks at once", despite: &suspect{of: "job 1_1", change: "FAILED", word: "failed"}},
			{ask: "job 1_[3-6]", cause: why.Queued},
		},
	}, {
		name: "array-task-requeued", layout: onNodes,
		play: func(s *stage) {
			array := s.start(forever, "--array=1-6%1")
			s.setNode(s.a, "DOWN", "bad fan")
			s.await(array+"_1", "PENDING")
		},
		want: []want{{ask: "job 1_1", cause: why.SlurmNodeDown, blame: "node $A", says: "job 1_1 was requeued because", runs: []why.Cause{why.SlurmNodeDown, why.Queued}}},
	}, {
		name: "dependency-fails", layout: onNodes,
		play: func(s *stage) {
			job := s.start(onRelease("exit 1"))
			waiting := s.slurm.Submit(s, forever, "--dependency=afterok:"+job, "--nodelist="+s.b)
			s.drain(s.b)
			s.release(job, "FAILED")
			s.await(waiting, "DependencyNeverSatisfied")
		},
		want: []want{{ask: "job 2", cause: why.Blocked, says: "will never start", next: "Dependency=", despite: drainOf("$B")}},
	}, {
		name: "held", layout: onNodes,
		play: func(s *stage) {
			s.drain(s.a)
			s.await(s.slurm.Submit(s, forever, "--hold", "--nodelist="+s.a), "JobHeld")
		},
		want: []want{{ask: "job 1", cause: why.Held, next: "scontrol release 1", despite: drainOf("$A")}},
	}, {
		name: "needs-drained-node", layout: onNodes,
		play: func(s *stage) {
			s.drain(s.a)
			s.setNode(s.b, "DOWN", "bad fan")
			s.await(s.slurm.Submit(s, forever, "--nodelist="+s.a), "ReqNodeNotAvail")
		},
		want: []want{{
			ask: "job 1", cause: why.SlurmDrain, blame: "node $A", says: "it needs node $A, which is drained",
			despite: &suspect{of: "slurm-node $B", change: "set to down", word: "bad fan"},
		}},
	}, {
		name: "waits-its-turn", layout: onNodes,
		play: func(s *stage) {
			s.start(forever, "--exclusive")
			s.drain(s.b)
			s.await(s.slurm.Submit(s, forever, "--nodelist="+s.a), "Resources")
		},
		want: []want{{ask: "job 2", cause: why.Queued, says: "to become free (Resources)", despite: &suspect{of: "slurm-node $B", change: "set to drain", word: "drain"}}},
	}, {
		name: "too-long-for-partition", layout: onNodes, settings: []string{"PartitionName=short Nodes=ALL MaxTime=10"},
		play: func(s *stage) {
			s.await(s.slurm.Submit(s, forever, "--partition=short", "--time=60"), "PartitionTimeLimit")
		},
		want: []want{{ask: "job 1", cause: why.Blocked, says: "more time than its partition allows", next: "TimeLimit="}},
	}}
}
