package stories

import (
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

// endsOnDrainingNode is a job that ends by itself just after its node was told to drain.
func endsOnDrainingNode(name, script, end string, cause why.Cause, says string) story {
	return story{
		name: name, layout: onNodes,
		play: func(s *stage) {
			job := s.start(onRelease(script))
			s.drain(s.a)
			s.release(job, end)
		},
		want: []want{{ask: "job 1", cause: cause, says: says, despite: drainOf("$A")}, {ask: "node $A", cause: why.SlurmDrain, says: "is drained in Slurm (new firmware)"}},
	}
}

func downOf(node string) *suspect {
	return &suspect{of: "slurm-node " + node, change: "set to down", word: "down", apart: true}
}

func jobStories() []story {
	preemption := func(mode string) []string {
		return []string{"PreemptType=preempt/partition_prio", "PreemptMode=" + mode, "PartitionName=urgent Nodes=ALL PriorityTier=2"}
	}
	return []story{{
		name: "time-limit", layout: onNodes,
		play: func(s *stage) {
			job := s.start(forever, "--time=1")
			s.drain(s.a)
			s.leaveSeat()
			s.await(job, "TIMEOUT")
		},
		want: []want{{ask: "job 1", cause: why.TimeLimit, next: "--time", despite: drainOf("$A")}},
	}, {
		name: "preempted-and-requeued", layout: onNodes, accounting: true, settings: preemption("REQUEUE"),
		play: func(s *stage) {
			job := s.start(forever, "--exclusive")
			urgent := s.start(onRelease("true"), "--exclusive", "--partition=urgent")
			s.await(job, "PENDING")
			s.drain(s.a)
			s.release(urgent, "COMPLETED")
			s.leaveSeat()
			// The monitor asks accounting once a minute.
			for range 7 {
				s.awaitLook()
			}
		},
		want: []want{{ask: "job 1", cause: why.Preempted, says: "was preempted by another job", runs: []why.Cause{why.Preempted, why.Queued}, despite: drainOf("$A")}},
	}, {
		name: "preempted", layout: onNodes, settings: preemption("CANCEL"),
		play: func(s *stage) {
			job := s.start(forever, "--exclusive")
			s.start(forever, "--exclusive", "--partition=urgent")
			s.await(job, "PREEMPTED")
			s.setNode(s.a, "DOWN", "bad fan")
		},
		want: []want{{ask: "job 1", cause: why.Preempted, despite: downOf("$A")}},
	},
		endsOnDrainingNode("exit-2-on-draining-node", "exit 2", "FAILED", why.JobFailed, "failed because its script exited with code 2"),
		endsOnDrainingNode("job-command-not-found", "no-such-command", "FAILED", why.JobFailed, "code 127 (command not found)"),
		endsOnDrainingNode("job-segfault", "kill -SEGV $$", "FAILED", why.JobFailed, "SIGSEGV"),
		endsOnDrainingNode("job-killed", "kill -KILL $$", "FAILED", why.JobFailed, "killed by SIGKILL, and the history does not show who sent that"),
		endsOnDrainingNode("job-exit-137", "exit 137", "FAILED", why.JobFailed, "code 137"),
		endsOnDrainingNode("job-completes", "true", "COMPLETED", why.None, "completed"),
		{
			name: "cancelled-on-draining-node", layout: onNodes,
			play: func(s *stage) {
				job := s.start(forever)
				s.start(forever)
				s.drain(s.a)
				s.command("scancel", job)
				s.await(job, "CANCELLED")
			},
			want: []want{
				{ask: "job 1", cause: why.Cancelled, despite: drainOf("$A")},
				{ask: "job 2", cause: why.None, despite: drainOf("$A")},
				{ask: "node $A", cause: why.SlurmDrain, says: "do not remove it yet: it still runs job 2"},
			},
		}, {
			name: "second-node-set-down", layout: onNodes,
			play: func(s *stage) {
				job := s.start(forever, "--nodes=2")
				s.drain(s.a)
				s.setNode(s.b, "DOWN", "bad fan")
				s.await(job, "PENDING")
			},
			want: []want{{
				ask: "job 1", cause: why.SlurmNodeDown, blame: "node $B", says: "was requeued because its node $B went down in Slurm (bad fan)",
				runs: []why.Cause{why.SlurmNodeDown, why.Queued}, despite: drainOf("$A"),
			}},
		}, {
			name: "second-run-fails", layout: onNodes,
			play: func(s *stage) {
				job := s.start(`[ -n "$SLURM_RESTART_COUNT" ] || ` + forever + "; " + onRelease("exit 5"))
				s.setNode(s.a, "DOWN", "bad fan")
				s.runAgain(job)
				s.release(job, "FAILED")
			},
			want: []want{{ask: "job 1", cause: why.JobFailed, says: "exited with code 5. Before that, it was requeued because its node $A went down", runs: []why.Cause{why.SlurmNodeDown, why.JobFailed}}},
		}, {
			name: "requeued-by-hand", layout: onNodes,
			play: func(s *stage) {
				job := s.start(forever)
				s.command("scontrol", "requeue", job)
				s.await(job, "PENDING")
				later()
				s.setNode(s.a, "DOWN", "bad fan")
			},
			want: []want{{ask: "job 1", cause: why.Requeued, says: "was requeued", runs: []why.Cause{why.Requeued, why.Queued}, despite: downOf("$A")}},
		}, {
			name: "suspended", layout: onNodes,
			play: func(s *stage) {
				job := s.start(forever)
				s.drain(s.a)
				s.command("scontrol", "suspend", job)
			},
			want: []want{{ask: "job 1", cause: why.Suspended, next: "scontrol resume 1", despite: drainOf("$A")}},
		}, {
			name: "id-given-out-again", layout: onNodes,
			play: func(s *stage) {
				s.release(s.start(onRelease("exit 3")), "FAILED")
				s.awaitLook()
				s.slurm.StopController(s)
				// Even a clean start keeps the last id, unless its record is gone.
				for _, file := range []string{"job_state", "job_state.old"} {
					harness.Must(s, os.RemoveAll(filepath.Join(s.slurm.Dir, file)))
				}
				s.slurm.StartController(s, "-c")
				s.slurm.AwaitIdle(s, s.b)
				s.start(forever, "--nodelist="+s.b)
			},
			want: []want{
				{ask: "job 1", cause: why.None, says: "is running on $B", despite: &suspect{of: "job 1", change: "FAILED with code 3", word: "code 3"}},
				{ask: "job 1@", cause: why.JobFailed, says: "code 3"},
			},
		},
	}
}
