package dashboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// working is a job with a pod and a volume on one node.
func working(t *testing.T) *fixture.Story {
	story, pod := fixture.New(t), fixture.Pod("a")
	pod.Claims = []string{"data"}
	story.See(10, fixture.Node("1", "True", 0), fixture.SlurmNode("1", slurm.Mixed, 0), fixture.Job(slurm.Running, 0), pod,
		&state.Volume{UID: "v", Namespace: "ml", Name: "data", Phase: "Bound", Node: "worker-1"})
	return story
}

func clockOf(second int) string { return fixture.At(second).Local().Format("15:04") }

func TestSilentSlurmIsDatedWhereverItShows(t *testing.T) {
	story := working(t)
	for _, source := range []state.Kind{state.KindJob, state.KindSlurmNode} {
		story.Add(history.Heard{At: fixture.At(20), Source: source}, history.Heard{At: fixture.At(600), Source: source, Failure: "cannot reach slurmctld"})
	}
	s, asOf := serveAt(t, story, 600), "as of "+fixture.At(20).Local().Format("Jan 2 15:04")
	for query, want := range map[string]string{
		"": "1 job " + asOf, "?list=jobs": "Running, " + asOf, "?job=7": "Running, " + asOf, "?q=ann": "Running, " + asOf,
		"?list=nodes": "Partly in use, " + asOf, "?node=gpu1": "Partly in use, " + asOf,
	} {
		s.open(query).says("Slurm has been silent since", clockOf(20), "cannot reach slurmctld", want)
	}
	s.open("").lacks("Nothing is wrong").section("timeline").says("not watched for 9 min")
	s.open("?list=pods").section("pods").lacks("as of")
}

func TestStoppedMonitorDatesEverything(t *testing.T) {
	story := working(t)
	serveAt(t, story, 60)
	s := serve(t, story.Reader())
	for _, list := range []string{"nodes", "jobs", "pods", "volumes"} {
		s.open("?list=" + list).says("no monitor is running").rows()[0].says(", as of ", clockOf(60))
	}
}

func TestPodThatWasStoppedIsNoTrouble(t *testing.T) {
	story, pod := fixture.New(t), fixture.FailedPod("a", 31, 143, "Error")
	pod.JobID, pod.Terminating = "", fixture.At(30)
	story.See(31, pod)
	for range 2 {
		s := serveAt(t, story, 60)
		s.open("?list=pods").rows()[0].says("Stopped").lacks("Error", "badge bad", "badge warning")
		s.open("").says("Nothing is wrong")
		story.Delete(32, pod)
	}
}

func TestFailedPodsShowAfterTheyHaveGoneOrRestarted(t *testing.T) {
	story, gone, restarted := fixture.New(t), fixture.FailedPod("gone", 100, 137, "OOMKilled"), fixture.Pod("restarted")
	gone.JobID, restarted.JobID, restarted.Namespace = "", "", "web"
	restarted.Containers[0].Restarts, restarted.Containers[0].Running = 40, fixture.At(151)
	restarted.Containers[0].LastExit = &state.Exit{Code: 137, Reason: "OOMKilled", Started: fixture.At(140), Finished: fixture.At(150)}
	story.See(151, gone, restarted)
	story.Delete(160, gone)
	serveAt(t, story, 200).open("").says("ml/gone", "web/restarted").lacks("Nothing is wrong")
}

func TestOwnFailuresOfOthersAreNotOneProblem(t *testing.T) {
	story, one, other := fixture.New(t), fixture.FailedPod("a", 30, 3, "Error"), fixture.FailedPod("b", 30, 127, "Error")
	one.JobID, other.JobID, other.Namespace = "", "", "web"
	story.See(31, one, other)
	serveAt(t, story, 60).open("").says("code 3", "code 127")
}

func TestLostNodeHurtsAJobThatHadOtherTroubleBefore(t *testing.T) {
	story := working(t)
	story.See(20, fixture.FailedPod("b", 20, 1, "Error"))
	story.See(300, fixture.Node("1", "Unknown", 300))
	serveAt(t, story, 320).open("?list=problems").says("worker-1", "1 job").lacks("none that is known")
}

func TestClusterWithoutSlurmHearsNothingOfIt(t *testing.T) {
	story := fixture.New(t)
	story.See(10, fixture.Node("1", "True", 0))
	s := serveAt(t, story, 60)
	s.open("").says("1 node", "Nothing is wrong").lacks("Slurm", "0 jobs")
	s.open("?list=nodes").says("worker-1 | Ready |").lacks("Slurm")
}

func TestEveryChangeCanBeReached(t *testing.T) {
	story := working(t)
	for index := range 300 {
		story.See(20+index, &state.Event{UID: fmt.Sprint(index), About: fixture.Pod("a").Ref(), Reason: "Unhealthy", Last: fixture.At(20 + index),
			Message: fmt.Sprintf("probe %d failed %s end", index, strings.Repeat("x", 4000))})
	}
	s := serveAt(t, story, 400)
	changes := s.open("?pod=ml/a").section("steps").says("These are the latest").follow("All its changes").says("1–25 of 302", "probe 299 failed", "x end")
	changes.follow("Last").says("created")
	s.open("?list=changes&pod=ml/a&q=probe+17+failed&status=warning&sort=time").rows()[0].says("probe 17 failed")
	s.open("?job=7").section("timeline").says("(the latest)", "probe 299 failed")
}

func TestWideJobLeadsToAllItsNodesAndPods(t *testing.T) {
	story, job := fixture.New(t), fixture.Job(slurm.Running, 0)
	job.Nodes = nil
	for index := range 60 {
		number := fmt.Sprint(index)
		pod := fixture.Pod("rank-" + number)
		pod.Node, job.Nodes = "worker-"+number, append(job.Nodes, "gpu"+number)
		story.See(10, pod, fixture.Node(number, "True", 0), fixture.SlurmNode(number, slurm.Mixed, 0))
	}
	story.See(10, job)
	s := serveAt(t, story, 60)
	s.open("?list=jobs").rows()[0].says("gpu0, gpu1, 58 more").follow("58 more").says("Nodes of job 7", "1–50 of 60")
	s.open("?job=7").section("pods").follow("All 60").says("Pods of job 7", "1–50 of 60")
}

func TestJobIsHurtByEachOfItsFailedNodes(t *testing.T) {
	story, job := fixture.New(t), fixture.Job(slurm.Running, 0)
	job.Nodes = []string{"gpu1", "gpu2"}
	story.See(10, job, fixture.Node("1", "True", 0), fixture.Node("2", "True", 0), fixture.SlurmNode("1", slurm.Mixed, 0), fixture.SlurmNode("2", slurm.Mixed, 0))
	story.Delete(20, fixture.Node("1", "True", 0))
	story.See(30, fixture.Node("2", "Unknown", 30))
	overview := serveAt(t, story, 60).open("").says("In trouble 1")
	overview.row("node worker-1").says("| 1 job")
	overview.row("node worker-2").says("| 1 job")
}

func TestRequeuedJobWasHurtButIsNotInTrouble(t *testing.T) {
	story, requeued := working(t), fixture.Job(slurm.Pending, 0)
	requeued.Nodes, requeued.Started, requeued.Submitted, requeued.Requeues, requeued.Reason = nil, time.Time{}, fixture.At(30), 1, "BeginTime"
	story.See(31, fixture.SlurmNode("1", slurm.Down, 30), requeued)
	problem := serveAt(t, story, 60).open("").lacks("In trouble").row("is down in Slurm").says("user ann")
	problem.follow("1 job").says("was requeued").follow("7").section("runs").says("gpu1")
}

func TestJobsOfOneIDAreKeptApart(t *testing.T) {
	story := working(t)
	story.See(20, fixture.Job(slurm.Failed, 20))
	task := func(rawID, id string, jobState slurm.JobState) *state.Job {
		job := fixture.Job(jobState, 40)
		job.RawID, job.ID, job.User, job.Submitted = rawID, id, "bo", fixture.At(30)
		if job.Started = fixture.At(31); jobState == slurm.Pending {
			job.Nodes, job.Started, job.Reason = nil, time.Time{}, "Resources"
		}
		return job
	}
	story.See(40, task("7", "7", slurm.Running), task("21", "20_1", slurm.Failed), task("20", "20_[2-9]", slurm.Pending))
	jobs := serveAt(t, story, 60).open("?list=jobs").says("1–4 of 4")
	jobs.row("ann").follow("7").section("why").says("Failed", "ann")
	jobs.row("Running").follow("7").section("why").says("Running", "bo")
	waiting := jobs.row("20_[2-9]").says("Pending").lacks("failed").follow("20_[2-9]")
	waiting.section("why").says("Pending").lacks("failed")
	waiting.section("jobs").follow("20_1").section("why").says("Failed")
}

func TestSlurmNodeThatIsAPodLeadsToItsCause(t *testing.T) {
	story, slurmd := fixture.New(t), fixture.FailedPod("slurmd-0", 30, 137, "OOMKilled")
	slurmd.JobID, slurmd.SlurmNode = "", "gpu9"
	down := fixture.SlurmNode("9", slurm.Down, 50)
	down.Reason = "Not responding"
	story.See(50, fixture.Node("1", "True", 0), slurmd, down)
	overview := serveAt(t, story, 60).open("").says("1 node ")
	if problems := overview.section("problems").rows(); len(problems) != 1 {
		t.Fatalf("there are %d problems", len(problems))
	}
	overview.row("OOM-killed").follow("node gpu9").follow("ml/slurmd-0").follow("gpu9").says("worker-1")
}

func TestEveryLinkLeadsToAPage(t *testing.T) {
	story := working(t)
	odd := fixture.FailedPod("a&b=c #%2F", 20, 1, "Error")
	odd.JobID, odd.Node = "99", "worker-2"
	story.See(30, odd, fixture.Node("2", "Unknown", 25), fixture.SlurmNode("3", slurm.Drained, 20))
	story.Delete(40, fixture.Node("2", "Unknown", 25))
	s := serveAt(t, story, 60)
	s.open("?list=nodes").lacks("worker-2").open("?list=nodes&show=gone").says("1–1 of 1").open("?q=ker-2").section("nodes").says("Deleted")
	if pages := s.crawl(); pages < 30 {
		t.Errorf("found only %d pages", pages)
	}
}
