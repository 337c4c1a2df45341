package state

import "raftup.dev/raftup/internal/monitor/slurm"

// Snapshot is the cluster at one moment.
type Snapshot struct {
	Pods  []*Pod
	Nodes []*Node
	Slurm *Slurm
}

// Slurm is the outcome of one look at Slurm. The zero value knows no job or node.
type Slurm struct {
	Jobs  []*slurm.Job
	Nodes map[string]*slurm.Node
	// Stale is set when a later look failed, so that states may be out of date.
	Stale bool

	byID map[string]*slurm.Job
}

// NewSlurm indexes jobs and nodes.
func NewSlurm(jobs []*slurm.Job, nodes []*slurm.Node) *Slurm {
	s := &Slurm{Jobs: jobs, Nodes: map[string]*slurm.Node{}, byID: map[string]*slurm.Job{}}
	for _, job := range jobs {
		s.byID[job.RawID], s.byID[job.ID] = job, job
	}
	for _, node := range nodes {
		s.Nodes[node.Name] = node
	}
	return s
}

// Job finds a job by any of its ids, or returns nil.
func (s *Slurm) Job(id string) *slurm.Job {
	if job := s.byID[id]; job != nil {
		return job
	}
	// An array's waiting tasks share the record that has the array's own id.
	if array := s.byID[slurm.ParentID(id)]; array != nil && array.Is(id) {
		return array
	}
	return nil
}
