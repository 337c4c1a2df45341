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

// These are suspects that it takes days, a gap or a wrong clock to bring about.

const day = 86400

func expectCause(t *testing.T, story *fixture.Story, question string, cause Cause) *Answer {
	t.Helper()
	answer, err := ask(story, question)
	if err != nil {
		t.Fatal(err)
	} else if answer.Cause != cause {
		t.Errorf("why %s gives %s, want %s: %s", question, answer.Cause, cause, answer.Summary)
	}
	return answer
}

func watch(story *fixture.Story, from, until int) {
	var beats []history.Entry
	for second := from; second <= until; second += 30 {
		beats = append(beats, history.Watching{At: fixture.At(second), Connected: true})
	}
	story.Add(beats...)
}

func recovered(second int, code int32, reason string) *state.Pod {
	pod := fixture.Pod("a")
	pod.Containers[0] = state.Container{Name: "main", Restarts: 1, Running: fixture.At(second + 1), LastExit: &state.Exit{Code: code, Reason: reason, Finished: fixture.At(second)}}
	return pod
}

func TestAFailureThatTheJobOutlived(t *testing.T) {
	for name, test := range map[string]struct {
		pod   *state.Pod
		end   *state.Job
		cause Cause
	}{
		"restart, then cancel":      {recovered(100, 1, "Error"), fixture.Job(slurm.Cancelled, 130), Cancelled},
		"restart, then exit":        {recovered(100, 1, "Error"), fixture.Job(slurm.Failed, 550), JobFailed},
		"node restart, then cancel": {recovered(100, 255, "Unknown"), fixture.Job(slurm.Cancelled, 640), Cancelled},
		"failure, then cancel":      {fixture.FailedPod("a", 100, 1, "Error"), fixture.Job(slurm.Cancelled, 300), Cancelled},
		"failure, a day, exit":      {fixture.FailedPod("a", 100, 1, "Error"), fixture.Job(slurm.Failed, day), JobFailed},
		"OOM kill that ends it":     {recovered(100, 137, "OOMKilled"), fixture.Job(slurm.Failed, 103), OOMKilled},
	} {
		t.Run(name, func(t *testing.T) {
			story := running(t)
			watch(story, 0, 650)
			story.See(101, test.pod, test.end)
			expectCause(t, story, "job 7", test.cause)
		})
	}
	story := running(t)
	story.See(100, fixture.FailedPod("a", 100, 1, "Error"), fixture.Node("1", "Unknown", 5000))
	expectCause(t, story, "job 7", NodeLost)
	story.See(day, fixture.Node("1", "True", 6000), fixture.FailedPod("b", day, 137, "OOMKilled"), fixture.Job(slurm.Failed, day+1))
	expectCause(t, story, "job 7", OOMKilled)
}

func TestWhatWentDuringAGap(t *testing.T) {
	story := running(t)
	watch(story, 0, 90)
	story.See(day, fixture.Node("1", "Unknown", day-7200))
	story.Delete(day, fixture.Pod("a"))
	story.Add(history.Removed{At: fixture.At(day), Ref: fixture.Job(slurm.Running, 0).Ref(), How: state.Forgotten})
	watch(story, day, day+60)
	expectCause(t, story, "pod a", Unknown)
	expectCause(t, story, "job 7", Unknown)
}

func TestClocksThatDiffer(t *testing.T) {
	behind := running(t)
	behind.See(100, stopped(fixture.Pod("a"), 100), stopped(fixture.FailedPod("a", 99, 143, "Error"), 100))
	expectCause(t, behind, "pod a", Deleted)
	ahead := running(t)
	ahead.See(100, fixture.FailedPod("a", 103, 3, "Error"), stopped(fixture.FailedPod("a", 103, 3, "Error"), 101))
	expectCause(t, ahead, "pod a", ContainerFailed)
}

func TestOneFailedProbeKillsNothing(t *testing.T) {
	for cause, failures := range map[Cause][]int{ContainerFailed: {70}, ProbeFailed: {50, 60, 70}} {
		story := running(t)
		for _, second := range failures {
			story.See(second, &state.Event{UID: "e", About: fixture.Pod("a").Ref(), Reason: "Unhealthy", Message: "Liveness probe failed", Last: fixture.At(second)})
		}
		story.See(100, fixture.FailedPod("a", 100, 137, "Error"))
		expectCause(t, story, "pod a", cause)
	}
}

func TestAnOldRestartIsOnlyANote(t *testing.T) {
	story := running(t)
	story.See(101, recovered(100, 137, "OOMKilled"))
	watch(story, 0, 120)
	expectCause(t, story, "pod a", OOMKilled)
	watch(story, 150, 900)
	if answer := expectCause(t, story, "pod a", None); !strings.Contains(first(answer.Notes), "OOM-killed") {
		t.Errorf("the notes are %q", answer.Notes)
	}
}

// Release 0.1.0 left a namesake's changes under the key of the later job.
func TestAReusedIDInAnOldHistory(t *testing.T) {
	for _, ended := range []bool{true, false} {
		story := running(t)
		if ended {
			story.See(100, fixture.Job(slurm.Failed, 100))
		} else {
			story.Add(history.Removed{At: fixture.At(100), Ref: fixture.Job(slurm.Running, 0).Ref(), How: state.Forgotten})
		}
		later := fixture.Job(slurm.Running, 0)
		later.Submitted, later.Started, later.Requeues = fixture.At(day), fixture.At(day), 1
		story.See(day, later)
		later.Requeues = 0
		story.See(day, later)
		if answer := expectCause(t, story, "job 7", None); len(answer.Runs) > 0 {
			t.Errorf("the runs are %+v", answer.Runs)
		}
	}
}

func TestANodeThatSpokeForItself(t *testing.T) {
	requeued := running(t)
	onRequest := accounted(slurm.Requeued, 0, 0)
	onRequest.Ended = fixture.At(100)
	requeued.See(101, fixture.Node("1", "Unknown", 50), requeuedAt(101), onRequest)
	expectCause(t, requeued, "job 7", Requeued)

	killed := running(t)
	job := fixture.Job(slurm.Failed, 100)
	job.ID, job.ExitCode = "7+1", 137
	killed.See(50, fixture.SlurmNode("1", slurm.Draining, 50))
	killed.See(112, job, fixture.SlurmNode("1", slurm.Down, 50))
	if answer := expectCause(t, killed, "job 7+1", JobFailed); !strings.Contains(answer.Next, "slurm-7.out") || answer.Time.Sub(job.Ended) > time.Second {
		t.Errorf("the next step is %q, for the end at %s", answer.Next, answer.Time)
	}
}

func TestAnEvictionAtNoStatedTimeIsSeenAsItsJobFails(t *testing.T) {
	lostTrack := &state.Exit{Code: 137, Reason: "ContainerStatusUnknown"}
	for _, container := range []state.Container{{Name: "main", Exit: lostTrack}, {Name: "main", WaitingReason: "ContainerCreating", LastExit: lostTrack}} {
		for _, seen := range []int{99, 100, 101} {
			story, pod := running(t), fixture.FailedPod("a", seen, 137, "")
			pod.Reason, pod.Containers[0] = "Evicted", container
			watch(story, 0, 200)
			if seen > 100 {
				// Only the kubelet's warning shows that the eviction came first.
				story.See(98, &state.Event{UID: "e", About: pod.Ref(), Reason: "Evicted", Last: fixture.At(98)})
			}
			story.See(seen, pod)
			story.See(102, fixture.Job(slurm.Failed, 100))
			expectCause(t, story, "job 7", Evicted)
		}
	}
}

func TestAPodThatEndedAtNoStatedTimeAndWasDeletedLater(t *testing.T) {
	story, pod := running(t), fixture.FailedPod("a", 100, 137, "ContainerStatusUnknown")
	pod.Reason, pod.Containers[0].Exit.Finished = "Evicted", time.Time{}
	failed := fixture.Job(slurm.Failed, 101)
	failed.ExitCode = 1
	watch(story, 0, 200)
	story.See(100, pod)
	story.See(101, failed)
	expectCause(t, story, "job 7", Evicted)
	pod.Terminating = fixture.At(130)
	story.See(130, pod)
	story.Delete(130, pod)
	expectCause(t, story, "job 7", Evicted)
}
