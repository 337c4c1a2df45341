package why

import (
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// running begins a story in which job 7 and its pod ml/a run on a healthy worker-1.
func running(t *testing.T) *fixture.Story {
	story := fixture.New(t)
	story.See(0, fixture.Node("1", "False", 0), fixture.Node("1", "True", 9), fixture.SlurmNode("1", slurm.Mixed, 0))
	story.See(10, fixture.Pod("a"), fixture.Job(slurm.Running, 0))
	return story
}

func ask(story *fixture.Story, question string) (answer *Answer, err error) {
	kind, id, _ := strings.Cut(question, " ")
	story.Read(func(view *history.View) { answer, err = Explain(view, state.Kind(kind), id) })
	return answer, err
}

func expect(t *testing.T, story *fixture.Story, question string, cause Cause, summary string) *Answer {
	t.Helper()
	answer, err := ask(story, question)
	if err != nil {
		t.Fatal(err)
	}
	if answer.Cause != cause || answer.Summary != summary {
		t.Errorf("why %s:\n got %s: %s\nwant %s: %s", question, answer.Cause, answer.Summary, cause, summary)
	}
	return answer
}

func stopped(pod *state.Pod, second int) *state.Pod {
	pod.Terminating = fixture.At(second)
	return pod
}

func TestNothingIsWrong(t *testing.T) {
	story := running(t)
	expect(t, story, "job 7", None, "job 7 is running on gpu1")
	expect(t, story, "pod a", None, "pod ml/a is running on worker-1")
	story.See(60, fixture.Job(slurm.Completed, 60), stopped(fixture.FailedPod("a", 62, 143, "Error"), 61))
	expect(t, story, "job 7", None, "job 7 completed")
}

func TestOOMKill(t *testing.T) {
	story := running(t)
	story.See(97, fixture.Node("1", "True", 9, state.Condition{Type: "MemoryPressure", Status: "True", Since: fixture.At(97)}))
	story.See(100, fixture.FailedPod("peer", 100, 1, "Error"), fixture.FailedPod("a", 100, 137, "OOMKilled"))
	expect(t, story, "job 7", OOMKilled, "job 7 is running, but its container main was OOM-killed on worker-1, 3 s after MemoryPressure")
	story.See(105, fixture.Job(slurm.Failed, 101))
	story.Delete(110, fixture.Pod("a"))
	answer := expect(t, story, "job 7", OOMKilled, "job 7 failed because its container main was OOM-killed on worker-1, 3 s after MemoryPressure")
	var steps []string
	for _, step := range answer.Timeline {
		if !step.Time.Before(fixture.At(97)) && step.Object.Name != "peer" {
			steps = append(steps, step.Text)
		}
	}
	if got := strings.Join(steps, "; "); got != "is low on memory, so it evicts pods: MemoryPressure=True; container main exited with code 137 (OOMKilled); Failed; FAILED with code 1; deleted" {
		t.Errorf("the timeline ends in %s", got)
	}
	expect(t, story, "pod uid-a", OOMKilled, "pod ml/a failed because its container main was OOM-killed on worker-1, 3 s after MemoryPressure")
}

func TestEviction(t *testing.T) {
	story := running(t)
	pod := fixture.FailedPod("a", 100, 137, "Error")
	pod.Reason, pod.Message = "Evicted", "The node was low on resource: memory. "
	story.See(100, pod, fixture.Job(slurm.Failed, 100))
	expect(t, story, "job 7", Evicted, "job 7 failed because its pod ml/a was evicted from worker-1 (The node was low on resource: memory)")
}

func TestLostNode(t *testing.T) {
	story := running(t)
	story.See(100, fixture.Job(slurm.NodeFail, 100))
	story.See(140, fixture.Node("1", "Unknown", 140))
	expect(t, story, "pod ml/a", NodeLost, "pod ml/a is out of reach because its node worker-1 stopped responding")
	expect(t, story, "node gpu1", NodeLost, "node worker-1 stopped responding")
	story.Delete(500, fixture.Pod("a"))
	story.See(900, fixture.Node("1", "True", 900))
	expect(t, story, "job 7", NodeLost, "job 7 failed because its node worker-1 stopped responding")
	expect(t, story, "pod a", NodeLost, "pod ml/a ended because its node worker-1 stopped responding")
	if answer, _ := ask(story, "node worker-1"); answer.Cause != None || !strings.Contains(first(answer.Notes), "Ready=Unknown") {
		t.Errorf("after recovery: %s %q", answer.Summary, answer.Notes)
	}
}

func TestDrain(t *testing.T) {
	story := running(t)
	story.See(100, fixture.SlurmNode("1", slurm.Draining, 97))
	expect(t, story, "node worker-1", SlurmDrain, "node worker-1 is draining in Slurm (bad fan), so do not remove it yet: it still runs job 7")
	waiting := &state.Job{Job: &slurm.Job{RawID: "8", ID: "8", State: slurm.Pending, RequiredNodes: []string{"gpu1"}}}
	story.See(110, stopped(fixture.Pod("a"), 101), fixture.Job(slurm.Cancelled, 102), fixture.SlurmNode("1", slurm.Drained, 97), waiting)
	expect(t, story, "node worker-1", SlurmDrain, "node worker-1 is drained in Slurm (bad fan), with no jobs left")
	expect(t, story, "job 7", Deleted, "job 7 was cancelled because its pod ml/a was deleted before it finished")
	expect(t, story, "job 8", SlurmDrain, "job 8 is pending because it needs node gpu1, which is drained in Slurm (bad fan)")
}

func TestConsequencesAreNotCauses(t *testing.T) {
	for jobState, want := range map[slurm.JobState]struct {
		cause   Cause
		summary string
	}{
		slurm.Cancelled: {Cancelled, "job 7 was cancelled"},
		slurm.Timeout:   {TimeLimit, "job 7 reached its time limit after 90 s"},
		slurm.Failed:    {JobFailed, "job 7 failed because its script exited with code 1"},
	} {
		story := running(t)
		story.See(100, fixture.Job(jobState, 100), stopped(fixture.FailedPod("a", 101, 137, "Error"), 100), fixture.SlurmNode("1", slurm.Drained, 103))
		story.See(300, fixture.Node("1", "Unknown", 300))
		expect(t, story, "job 7", want.cause, want.summary)
		expect(t, story, "pod a", Deleted, "pod ml/a was deleted before it finished, and the history does not show by whom or why")
	}
}

func TestPodDeletedAsItEnds(t *testing.T) {
	story := running(t)
	succeeded := func() *state.Pod {
		pod := fixture.FailedPod("retried", 100, 0, "Completed")
		pod.Phase, pod.Containers[0].LastExit = "Succeeded", &state.Exit{Code: 1, Finished: fixture.At(9)}
		return pod
	}
	story.See(100, fixture.FailedPod("a", 100, 2, "Error"), stopped(fixture.FailedPod("a", 100, 2, "Error"), 100), succeeded(), stopped(succeeded(), 100))
	expect(t, story, "pod a", ContainerFailed, "pod ml/a failed because its container main exited with code 2 on worker-1")
	expect(t, story, "pod retried", None, "pod ml/retried completed")
}

func TestCausesOutliveRetention(t *testing.T) {
	story := running(t)
	expect(t, story, "node worker-1", None, "node worker-1 is healthy")
	story.See(100, fixture.FailedPod("old", 100, 137, "OOMKilled"))
	story.See(5000, fixture.Node("1", "False", 5000))
	if err := story.Writer.Prune(t.Context(), fixture.At(5000), history.Retention{MaxAge: time.Hour, MaxBytes: 1e9}); err != nil {
		t.Fatal(err)
	}
	expect(t, story, "pod old", OOMKilled, "pod ml/old failed because its container main was OOM-killed on worker-1")
	expect(t, story, "pod a", NodeNotReady, "pod ml/a is out of reach because its node worker-1 became not ready")
}

func TestPodsThatNeverRan(t *testing.T) {
	story := running(t)
	unplaced, unpulled, silent := fixture.Pod("unplaced"), fixture.Pod("unpulled"), fixture.Pod("silent")
	unplaced.Containers, unplaced.Conditions = nil, []state.Condition{{Type: "PodScheduled", Status: "False", Message: "0/1 nodes are available", Since: fixture.At(10)}}
	unpulled.Containers, silent.Containers = []state.Container{{Name: "main", WaitingReason: "ImagePullBackOff"}}, nil
	unplaced.Phase, unpulled.Phase, silent.Phase = "Pending", "Pending", "Pending"
	story.See(20, unplaced, unpulled, silent)
	expect(t, story, "pod unplaced", Unschedulable, "pod ml/unplaced is not running because no node takes it (0/1 nodes are available)")
	expect(t, story, "pod unpulled", CannotStart, "pod ml/unpulled is not running because its container main cannot get its image (ImagePullBackOff)")
	expect(t, story, "pod silent", Unknown, "pod ml/silent is not running, and the history does not show why")
}

func TestArraysAndHeterogeneousJobs(t *testing.T) {
	story := running(t)
	part := func(raw, id string, jobState slurm.JobState) *state.Job {
		job := fixture.Job(jobState, 100)
		job.RawID, job.ID = raw, id
		return job
	}
	task, component := fixture.FailedPod("task", 99, 137, "OOMKilled"), fixture.FailedPod("component", 99, 2, "Error")
	task.JobID, component.JobID = "22", "30"
	story.See(100, task, component, part("21", "20_1", slurm.Completed), part("22", "20_2", slurm.Failed), part("20", "20_[3-9]", slurm.Pending),
		part("30", "30+0", slurm.Completed), part("31", "30+1", slurm.Failed))
	for _, id := range []string{"20", "20_2", "22"} {
		expect(t, story, "job "+id, OOMKilled, "job 20_2 failed because its container main was OOM-killed on worker-1")
	}
	expect(t, story, "job 20_1", None, "job 20_1 completed")
	expect(t, story, "job 20_5", Queued, "job 20_[3-9] waits for the scheduler to look at it")
	expect(t, story, "job 30+1", ContainerFailed, "job 30+1 failed because its container main exited with code 2 on worker-1")
}

func TestPodThatServedAnEarlierJob(t *testing.T) {
	story := running(t)
	pod := fixture.FailedPod("a", 100, 137, "OOMKilled")
	pod.JobID = "8"
	story.See(100, pod, fixture.Job(slurm.Failed, 100))
	expect(t, story, "job 7", OOMKilled, "job 7 failed because its container main was OOM-killed on worker-1")
	expect(t, story, "job 8", OOMKilled, "job 8 has no record from Slurm, but its container main was OOM-killed on worker-1")
}

func TestWhatIsNotKnown(t *testing.T) {
	story := running(t)
	twin := fixture.Pod("a")
	twin.UID, twin.Namespace = "twin", "other"
	story.See(100, twin, fixture.Job(slurm.Failed, 100))
	story.Add(history.Watching{At: fixture.At(0), Connected: true}, history.Watching{At: fixture.At(20), Connected: true}, history.Watching{At: fixture.At(200), Connected: true})
	for question, want := range map[string]string{"job 9": `has no job "9"`, "job x": "not a Slurm job id", "node n": "has no node", "pod %": "has no pod", "pod a": "ml/a, other/a"} {
		if _, err := ask(story, question); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("why %s gave %v, want %q", question, err, want)
		}
	}
	if answer, _ := ask(story, "job 7"); len(answer.Notes) != 1 || len(answer.Silent) == 0 || !strings.HasPrefix(answer.Notes[0], "No monitor was watching from") {
		t.Errorf("the notes are %q", answer.Notes)
	}
}

func TestReusedJobIDIsAnotherJob(t *testing.T) {
	story := running(t)
	story.See(100, fixture.FailedPod("a", 100, 137, "OOMKilled"), fixture.Job(slurm.Failed, 100))
	again := func(second int) *state.Job {
		job := fixture.Job(slurm.Running, 0)
		job.Submitted, job.Started = fixture.At(second), fixture.At(second)
		if second < 500 {
			job.Requeues = 1
		}
		return job
	}
	earliest := func() time.Time {
		answer, err := ask(story, "job 7")
		if err != nil {
			t.Fatal(err)
		}
		return answer.Timeline[0].Time
	}
	story.See(110, again(110))
	if first := earliest(); first.After(fixture.At(10)) {
		t.Errorf("a requeued job's timeline begins at %s", first)
	}

	ended := again(110)
	ended.State, ended.Ended = slurm.Completed, fixture.At(120)
	story.See(120, ended)
	story.Add(history.Removed{At: fixture.At(420), Ref: ended.Ref(), How: state.Forgotten})
	story.See(500, again(500))
	expect(t, story, "job 7", None, "job 7 is running on gpu1")
	if first := earliest(); !first.Equal(fixture.At(500)) {
		t.Errorf("the new job's timeline begins at %s", first)
	}
}
