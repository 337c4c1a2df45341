// Package historytest writes real history files for tests, one sighting at a time.
package historytest

import (
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// At is the moment so many seconds into a story.
func At(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 0).UTC() }

// Story is a history of cluster "lab" that is being written.
type Story struct {
	Path   string
	Writer *history.Writer
	t      testing.TB
}

// New begins an empty story.
func New(t testing.TB) *Story {
	s := &Story{Path: filepath.Join(t.TempDir(), "a?b#c%20.db"), t: t}
	s.Reopen("")
	t.Cleanup(func() { s.Writer.Close() })
	return s
}

// Reopen stands for a restart of the monitor.
func (s *Story) Reopen(scope string) {
	if s.Writer != nil {
		s.must(s.Writer.Close())
	}
	var err error
	s.Writer, err = history.OpenWriter(s.t.Context(), s.Path, history.Origin{Cluster: "lab", Scope: scope})
	s.must(err)
}

// Add writes entries.
func (s *Story) Add(entries ...history.Entry) { s.must(s.Writer.Write(s.t.Context(), entries)) }

// See records objects as they are at a second.
func (s *Story) See(second int, objects ...state.Object) {
	for _, object := range objects {
		s.Add(history.Seen{At: At(second), Object: object})
	}
}

// Delete records an object's deletion.
func (s *Story) Delete(second int, object state.Object) {
	s.Add(history.Removed{At: At(second), Ref: object.Ref(), How: state.Deleted})
}

// Reader opens the story until the test ends.
func (s *Story) Reader() *history.Reader {
	reader, err := history.OpenReader(s.t.Context(), s.Path)
	s.must(err)
	s.t.Cleanup(func() { reader.Close() })
	return reader
}

// Read lets look see the story so far.
func (s *Story) Read(look func(*history.View)) { s.must(s.Reader().Read(s.t.Context(), look)) }

func (s *Story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Node is a node named worker-N, which Slurm calls gpuN.
func Node(number string, ready corev1.ConditionStatus, since int, more ...state.Condition) *state.Node {
	conditions := append(more, state.Condition{Type: "Ready", Status: ready, Since: At(since)})
	return &state.Node{Name: "worker-" + number, SlurmName: "gpu" + number, Created: At(0), Conditions: conditions}
}

// SlurmNode is gpuN, with a reason unless it takes jobs.
func SlurmNode(number string, nodeState slurm.NodeState, since int) *state.SlurmNode {
	node := &slurm.Node{Name: "gpu" + number, State: nodeState}
	if nodeState == slurm.Down || nodeState == slurm.Draining || nodeState == slurm.Drained {
		node.Flags, node.Reason, node.ReasonTime = []string{"drain"}, "bad fan", At(since)
	}
	return &state.SlurmNode{Node: node}
}

// Pod has run on worker-1 since second 10, for job 7.
func Pod(name string) *state.Pod {
	return &state.Pod{
		UID: "uid-" + name, Namespace: "ml", Name: name, Node: "worker-1", JobID: "7", Phase: corev1.PodRunning, Created: At(10),
		Containers: []state.Container{{Name: "main", Running: At(10)}},
	}
}

// FailedPod is Pod after its container has ended.
func FailedPod(name string, second int, code int32, reason string) *state.Pod {
	pod := Pod(name)
	pod.Phase, pod.Containers = corev1.PodFailed, []state.Container{{Name: "main", Exit: &state.Exit{Code: code, Reason: reason, Started: At(10), Finished: At(second)}}}
	return pod
}

// Job is job 7, which began on gpu1 at second 10. If its state is an end, that came at the given second.
func Job(jobState slurm.JobState, second int) *state.Job {
	job := &slurm.Job{RawID: "7", ID: "7", State: jobState, User: "ann", Partition: "gpu", Nodes: []string{"gpu1"}, Submitted: At(5), Started: At(10)}
	if jobState.Ended() {
		job.Ended = At(second)
	}
	if jobState == slurm.Failed {
		job.ExitCode = 1
	}
	return &state.Job{Job: job}
}
