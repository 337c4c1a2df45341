// Package fleet writes the history of a large, made-up cluster on a bad night, through the monitor's own writer.
package fleet

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// Size says how much a fleet has. All its nodes and pods exist. Five jobs for each node run or wait, and the others have ended over 29 days.
type Size struct{ Nodes, Drained, Pods, Jobs int }

// The nodes that have something wrong with them, besides the first few, which are drained. A fleet needs 500 nodes to have them all.
const (
	Lost        = 437
	DiskFull    = 301
	Maintenance = 302
	// Unregistered has been deleted from Kubernetes, while Slurm runs jobs on it.
	Unregistered = 303
)

// Node is a node's name in Kubernetes.
func Node(number int) string { return fmt.Sprintf("worker-%04d", number) }

// SlurmNode is its name in Slurm.
func SlurmNode(number int) string { return fmt.Sprintf("gpu%04d", number) }

// Pod is a pod's name. Its volume, if it has one, has "data-" before that.
func Pod(number int) string {
	return fmt.Sprint([]string{"train", "serve", "ingest"}[number%3], "-", number)
}

// Fleet is a history that is still open for writing.
type Fleet struct {
	*historytest.Story
	size    Size
	now     time.Time
	random  *rand.Rand
	pending []history.Entry
}

const age = 29 * 24 * time.Hour

// New writes a history that ends now.
func New(t testing.TB, size Size) *Fleet {
	f := &Fleet{Story: historytest.New(t), size: size, now: time.Now().UTC().Truncate(time.Second), random: rand.New(rand.NewPCG(1, 2))}
	for before := age; before > 0; before -= time.Minute {
		f.add(history.Watching{At: f.ago(before), Connected: true})
	}
	for number := range size.Nodes {
		f.addNode(number)
	}
	ended := size.Jobs - 5*size.Nodes
	for index := range ended {
		f.addEndedJob(index+1, age-time.Duration(index)*(age/time.Duration(ended)))
	}
	for index := range 5 * size.Nodes {
		f.addLiveJob(ended+index+1, index)
	}
	for index := range size.Pods {
		f.addPod(index, ended)
	}
	for at := f.now; at.Before(time.Now()); at = at.Add(30 * time.Second) {
		f.add(history.Watching{At: at, Connected: true})
	}
	f.flush()
	f.Beat()
	return f
}

// Beat does what a running monitor does every few seconds. Of the sources, only the silent ones fail to answer.
func (f *Fleet) Beat(silent ...state.Kind) {
	now := time.Now()
	entries := []history.Entry{history.Watching{At: now, Connected: true}}
	for _, kind := range []state.Kind{state.KindPod, state.KindNode, state.KindVolume, state.KindEvent, state.KindJob, state.KindSlurmNode} {
		entries = append(entries, history.Heard{At: now, Source: kind})
	}
	for _, kind := range silent {
		entries = append(entries, history.Heard{At: now, Source: kind, Failure: "Unable to contact slurm controller"})
	}
	f.Add(entries...)
}

func (f *Fleet) ago(span time.Duration) time.Time { return f.now.Add(-span).Truncate(time.Second) }

func (f *Fleet) add(entry history.Entry) {
	if f.pending = append(f.pending, entry); len(f.pending) == 5000 {
		f.flush()
	}
}

func (f *Fleet) flush() {
	f.Add(f.pending...)
	f.pending = nil
}

func (f *Fleet) see(before time.Duration, object state.Object) {
	f.add(history.Seen{At: f.ago(before), Object: object})
}

func pick[T any](f *Fleet, choices ...T) T { return choices[f.random.IntN(len(choices))] }

func uid(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// lostFor is how long ago the lost node stopped responding.
const lostFor = 3 * time.Minute

// node is healthy, but for one condition.
func (f *Fleet) node(number int, troubled state.Condition) *state.Node {
	node := &state.Node{Name: Node(number), SlurmName: SlurmNode(number), Created: f.ago(age + time.Hour)}
	for _, name := range []string{"MemoryPressure", "DiskPressure", "PIDPressure", "Ready"} {
		condition := state.Condition{Type: name, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + name, Message: "kubelet has no " + name, Since: f.ago(age)}
		switch name {
		case troubled.Type:
			condition = troubled
		case "Ready":
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"
		}
		node.Conditions = append(node.Conditions, condition)
	}
	return node
}

func lostSince(at time.Time) state.Condition {
	return state.Condition{Type: "Ready", Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.", Since: at}
}

func (f *Fleet) addNode(number int) {
	inSlurm := func(nodeState slurm.NodeState, flags ...string) *state.SlurmNode {
		return &state.SlurmNode{Node: &slurm.Node{Name: SlurmNode(number), State: nodeState, Flags: flags, Partitions: []string{"h100"}}}
	}
	healthy := f.node(number, state.Condition{})
	f.see(age, healthy)
	f.see(age, inSlurm(slurm.Mixed, "mixed"))
	switch {
	case number < f.size.Drained:
		drained, cordoned := inSlurm(slurm.Drained, "idle", "drain"), *healthy
		drained.Reason, drained.ReasonUser, drained.ReasonTime, cordoned.Cordoned = "firmware update", "root", f.ago(40*time.Minute), true
		f.see(40*time.Minute, drained)
		f.see(40*time.Minute, &cordoned)
	case number == Lost:
		f.see(lostFor, f.node(number, lostSince(f.ago(lostFor))))
	case number == DiskFull:
		f.see(25*time.Minute, f.node(number, state.Condition{
			Type: "DiskPressure", Status: corev1.ConditionTrue, Reason: "KubeletHasDiskPressure", Message: "kubelet has disk pressure", Since: f.ago(25 * time.Minute),
		}))
	case number == Maintenance:
		f.see(30*time.Minute, inSlurm(slurm.Maintenance, "idle", "maintenance"))
	case number == Unregistered:
		f.add(history.Removed{At: f.ago(10 * time.Minute), Ref: healthy.Ref(), How: state.Deleted})
	}
}

func (f *Fleet) job(id int, jobState slurm.JobState, submitted time.Duration) *state.Job {
	return &state.Job{Job: &slurm.Job{
		RawID: strconv.Itoa(id), ID: strconv.Itoa(id), State: jobState, Submitted: f.ago(submitted),
		Name: fmt.Sprint(pick(f, "finetune", "eval", "tokenize", "sweep", "pretrain"), "-", f.random.IntN(500)),
		User: fmt.Sprintf("user%02d", f.random.IntN(60)), Partition: pick(f, "h100", "h100", "a100", "debug"),
	}}
}

// addEndedJob gives every tenth job eight nodes, and has about one in ten end badly.
func (f *Fleet) addEndedJob(id int, ended time.Duration) {
	job := f.job(id, slurm.Completed, ended+time.Hour)
	job.Started, job.Ended = f.ago(ended+50*time.Minute), f.ago(ended)
	first, count := f.random.IntN(f.size.Nodes-8), 1
	if id%10 == 0 {
		count = 8
	}
	for number := range count {
		job.Nodes = append(job.Nodes, SlurmNode(first+number))
	}
	if f.random.IntN(10) == 0 {
		job.State = pick(f, slurm.Failed, slurm.Failed, slurm.Timeout, slurm.Cancelled, slurm.OutOfMemory)
	}
	if job.State == slurm.Failed {
		job.ExitCode, job.Reason = pick(f, 1, 1, 2, 127), "NonZeroExitCode"
	}
	f.see(ended, job)
	f.add(history.Removed{At: f.ago(max(0, ended-5*time.Minute)), Ref: job.Ref(), How: state.Forgotten})
}

// working gives the nodes that are not drained, in turn.
func (f *Fleet) working(index int) int { return f.size.Drained + index%(f.size.Nodes-f.size.Drained) }

func (f *Fleet) addLiveJob(id, index int) {
	job := f.job(id, slurm.Pending, 2*time.Hour)
	if index < 2*f.size.Nodes {
		job.State, job.Started, job.Nodes = slurm.Running, f.ago(time.Hour), []string{SlurmNode(f.working(index))}
	} else if job.Reason = pick(f, "Priority", "Priority", "Resources", "QOSMaxJobsPerUserLimit"); index%200 == 0 {
		job.Reason = "DependencyNeverSatisfied"
	}
	f.see(time.Hour, job)
}

// addPod gives each running job a pod, and every tenth pod a volume. One pod in forty cannot run.
func (f *Fleet) addPod(index, endedJobs int) {
	node := f.working(index)
	if node == Unregistered {
		node++
	}
	name, created := Pod(index), f.ago(time.Hour)
	pod := f.runningPod(name, node)
	if index < 2*f.size.Nodes && node == f.working(index) {
		pod.JobID = strconv.Itoa(endedJobs + index + 1)
	}
	if index%10 == 0 || node == Lost {
		pod.Claims = []string{"data-" + name}
		f.see(time.Hour, &state.Volume{UID: uid(pod.Claims[0]), Namespace: pod.Namespace, Name: pod.Claims[0], Phase: corev1.ClaimBound, Class: "standard", Provisioner: "rancher.io/local-path", Size: "100Gi", Node: pod.Node})
	}
	unready := state.Condition{Type: "Ready", Status: "False", Reason: "ContainersNotReady", Since: f.ago(lostFor)}
	switch kind := index / 40 % 4; {
	case node == Lost:
		pod.Conditions[1] = unready
	case index%40 != 39 || pod.JobID != "":
	case kind == 0:
		pod.Node, pod.Phase, pod.Containers = "", corev1.PodPending, nil
		pod.Conditions = []state.Condition{{Type: "PodScheduled", Status: "False", Reason: "Unschedulable", Message: "0/1000 nodes are available: 890 Insufficient nvidia.com/gpu.", Since: created}}
	case kind == 1:
		pod.Phase, pod.Conditions[1] = corev1.PodPending, unready
		pod.Containers = []state.Container{{Name: "main", WaitingReason: "ImagePullBackOff", WaitingMessage: `Back-off pulling image "registry.example/serve:v42"`}}
	default:
		exit := &state.Exit{Code: 137, Reason: "OOMKilled", Started: f.ago(6 * time.Minute), Finished: f.ago(5 * time.Minute)}
		if kind == 2 {
			exit.Code, exit.Reason = 1, "Error"
		}
		pod.Conditions[1], pod.Containers = unready, []state.Container{{Name: "main", Restarts: 9, WaitingReason: "CrashLoopBackOff", LastExit: exit}}
	}
	f.see(time.Duration(f.random.IntN(3600))*time.Second, pod)
}
