package why

import (
	"fmt"
	"slices"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// These are the cases that the stories in test/stories cannot bring about.

func requeuedAt(second int) *state.Job {
	job := fixture.Job(slurm.Pending, 0)
	job.Submitted, job.Started, job.Nodes, job.Requeues, job.Reason = fixture.At(second), job.Ended, nil, 1, "BeginTime"
	return job
}

func accounted(jobState slurm.JobState, second, code int) *state.Job {
	job := fixture.Job(jobState, second)
	job.Accounted, job.ExitCode, job.ExitCodeFolded = true, code, code > 0
	return job
}

const waitsAgain = ", and now waits for the time before which it may not start (BeginTime)"

func TestSacctDoesNotOverwriteAnExitCode(t *testing.T) {
	story := running(t)
	failed := fixture.Job(slurm.Failed, 100)
	failed.ExitCode = 137
	story.See(100, failed)
	story.Add(history.Removed{At: fixture.At(400), Ref: failed.Ref(), How: state.Forgotten})
	story.See(410, accounted(slurm.Failed, 100, 9))
	expect(t, story, "job 7", JobFailed, "job 7 failed because its script exited with code 137 (SIGKILL)")

	unseen := running(t)
	unseen.See(410, accounted(slurm.Failed, 100, 9))
	expect(t, unseen, "job 7", JobFailed, "job 7 failed because its script exited with code 9 or 137, which this Slurm's sacct does not tell apart")
}

func TestAccountingTellsOfAnEarlierRun(t *testing.T) {
	story := running(t)
	story.See(101, requeuedAt(101))
	expect(t, story, "job 7", Requeued, "job 7 was requeued, and the history does not show whether on request or for another job"+waitsAgain)
	story.See(160, accounted(slurm.Preempted, 100, 0), accounted(slurm.Preempted, 100, 0))
	answer := expect(t, story, "job 7", Preempted, "job 7 was preempted by another job, and was requeued"+waitsAgain)
	if ends := slices.DeleteFunc(answer.Timeline, func(step Step) bool { return step.State != string(slurm.Preempted) }); len(answer.Runs) != 2 || len(ends) != 1 {
		t.Errorf("the runs are %+v, and the ends are %+v", answer.Runs, ends)
	}
}

func TestTheLostNodeOfAWideJob(t *testing.T) {
	story := running(t)
	wide := fixture.Job(slurm.Running, 0)
	wide.RawID, wide.ID, wide.Nodes = "8", "8", nil
	for number := range 100 {
		wide.Nodes = append(wide.Nodes, fmt.Sprint("gpu", number))
	}
	again := requeuedAt(500)
	again.RawID, again.ID = "8", "8"
	down := fixture.SlurmNode("99", slurm.Down, 500)
	down.Reason = "Not responding"
	story.See(10, wide, fixture.Node("99", "True", 9))
	// The kubelet of another node is away too, but its slurmd is not.
	story.See(100, fixture.Node("1", "Unknown", 90), fixture.Node("99", "Unknown", 100))
	story.See(500, again, down)
	expect(t, story, "job 8", NodeLost, "job 8 was requeued because its node worker-99 stopped responding"+waitsAgain)
}

func TestAnOutageThatHadPassedEndsNothing(t *testing.T) {
	story := running(t)
	story.See(100, fixture.Node("1", "Unknown", 100), fixture.Node("1", "True", 150))
	story.See(200, fixture.SlurmNode("1", slurm.Down, 200), fixture.Job(slurm.NodeFail, 200))
	expect(t, story, "job 7", SlurmNodeDown, "job 7 failed because its node gpu1 went down in Slurm (bad fan)")
}

func TestAKubeletThatIsAwayDoesNotEndAScript(t *testing.T) {
	story := fixture.New(t)
	story.See(10, fixture.Node("1", "True", 9), fixture.Job(slurm.Running, 0), fixture.Node("1", "Unknown", 50))
	story.See(100, fixture.Job(slurm.Failed, 100))
	if answer := expect(t, story, "job 7", JobFailed, "job 7 failed because its script exited with code 1"); len(answer.Context) != 1 {
		t.Errorf("the context is %+v", answer.Context)
	}
}

func TestSlurmsOwnEnds(t *testing.T) {
	for jobState, want := range map[slurm.JobState]struct {
		cause   Cause
		summary string
	}{
		slurm.OutOfMemory: {OOMKilled, "job 7 ran out of memory on gpu1"},
		slurm.Deadline:    {TimeLimit, "job 7 missed its deadline"},
		slurm.BootFail:    {NodeFailed, "job 7 never started, because its nodes did not boot"},
		slurm.NodeFail:    {NodeFailed, "job 7 lost a node, and the history does not show what happened to that"},
	} {
		story := running(t)
		story.See(100, fixture.Job(jobState, 100))
		story.See(210, fixture.Node("1", "Unknown", 210))
		expect(t, story, "job 7", want.cause, want.summary)
	}
}

func TestAReusedIDHasItsOwnPodsAndTasks(t *testing.T) {
	story := running(t)
	task := func(raw, id string, jobState slurm.JobState, second int) *state.Job {
		job := fixture.Job(jobState, second+5)
		job.RawID, job.ID, job.Submitted, job.Started = raw, id, fixture.At(second), fixture.At(second)
		return job
	}
	story.See(100, fixture.FailedPod("a", 100, 137, "OOMKilled"), fixture.Job(slurm.Failed, 100), task("21", "20_1", slurm.Failed, 10), task("20", "20_2", slurm.Completed, 10))
	story.See(200, task("7", "7", slurm.Failed, 190), task("20", "20_5", slurm.Running, 190))
	expect(t, story, "job 7", JobFailed, "job 7 failed because its script exited with code 1")
	expect(t, story, fmt.Sprint("job 7@", fixture.At(5).Unix()), OOMKilled, "job 7 failed because its container main was OOM-killed on worker-1")
	expect(t, story, "job 20", None, "job 20_5 is running on gpu1")
}

func TestNodeUnderDiskPressure(t *testing.T) {
	story := fixture.New(t)
	story.See(10, fixture.Node("1", "True", 9, state.Condition{Type: "DiskPressure", Status: "True", Since: fixture.At(10)}))
	expect(t, story, "node worker-1", NodeCondition, "node worker-1 is low on disk space, so it evicts pods and takes no new ones (DiskPressure=True)")
}

func TestAVolumeOnANetworkMayOutliveItsNode(t *testing.T) {
	story := running(t)
	story.See(100, fixture.Node("1", "Unknown", 100), &state.Volume{UID: "v", Namespace: "ml", Name: "data", Phase: "Bound", Node: "worker-1", Provisioner: "ebs.csi.aws.com"})
	expect(t, story, "volume data", NodeLost, "volume ml/data is unreachable if its data is on one node only, because its node worker-1 stopped responding")
}

func TestANodeThatStaysDownAfterItsPodIsBack(t *testing.T) {
	story := fixture.New(t)
	killed, again := fixture.FailedPod("a", 100, 137, "OOMKilled"), fixture.Pod("b")
	killed.JobID, killed.SlurmNode, again.JobID, again.SlurmNode, again.Created = "", "gpu9", "", "gpu9", fixture.At(600)
	down := fixture.SlurmNode("9", slurm.Down, 500)
	down.Reason = "Not responding"
	story.See(100, fixture.Node("1", "True", 9), killed)
	story.Delete(590, killed)
	story.See(600, down, again)
	expect(t, story, "node gpu9", OOMKilled, "node gpu9 is down in Slurm (Not responding) because container main of pod ml/a, which runs the slurmd of gpu9, was OOM-killed on worker-1")
}

func TestSlurmsSilenceOutlivesTheMonitor(t *testing.T) {
	sentences := DescribeSilences([]history.Silence{
		{Source: state.KindPod, Since: fixture.At(900), Failure: history.MonitorStopped}, {Source: state.KindNode, Since: fixture.At(900), Failure: history.MonitorStopped},
		{Source: state.KindJob, Since: fixture.At(100), Failure: history.MonitorStopped}, {Source: state.KindSlurmNode, Since: fixture.At(100), Failure: history.MonitorStopped},
	})
	want := []string{
		"The cluster has been silent since " + clock(fixture.At(900)) + " (no monitor is running).",
		"Slurm has been silent since " + clock(fixture.At(100)) + " (no monitor is running).",
	}
	if !slices.Equal(sentences, want) {
		t.Errorf("got %q", sentences)
	}
}
