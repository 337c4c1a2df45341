package fleet

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// Lose has so many more nodes stop responding now.
func (f *Fleet) Lose(first, count int) {
	now := time.Now().UTC().Truncate(time.Second)
	for number := first; number < first+count; number++ {
		f.Add(history.Seen{At: now, Object: f.node(number, lostSince(now))})
	}
}

// RunWideJob starts a job that has a pod on each node that is not drained.
func (f *Fleet) RunWideJob(id int) {
	job := f.job(id, slurm.Running, time.Hour)
	job.Started = job.Submitted
	for number := f.size.Drained; number < f.size.Nodes; number++ {
		pod := f.runningPod(fmt.Sprint("rank-", number), number)
		pod.JobID, job.Nodes = strconv.Itoa(id), append(job.Nodes, SlurmNode(number))
		f.see(time.Hour, pod)
	}
	f.see(time.Hour, job)
	f.flush()
}

// MoveSlurmdIntoPods makes each Slurm node a pod, as Slinky's operator and SUNK do.
func (f *Fleet) MoveSlurmdIntoPods() {
	for number := range f.size.Nodes {
		pod := f.runningPod(fmt.Sprint("slurmd-", number), number)
		pod.SlurmNode, pod.Containers[0].Name = SlurmNode(number), "slurmd"
		f.see(time.Hour, pod)
	}
	f.flush()
}

func (f *Fleet) runningPod(name string, node int) *state.Pod {
	created, requests := f.ago(time.Hour), state.Requests{MilliCPU: 4000, MemoryBytes: 16 << 30}
	return &state.Pod{
		UID: uid(name), Namespace: pick(f, "ml", "research", "platform"), Name: name, Node: Node(node), Phase: corev1.PodRunning, Created: created,
		Conditions: []state.Condition{{Type: "PodScheduled", Status: "True", Since: created}, {Type: "Ready", Status: "True", Since: created}},
		Containers: []state.Container{{Name: "main", Running: created, Requests: requests}}, Requests: requests,
	}
}
