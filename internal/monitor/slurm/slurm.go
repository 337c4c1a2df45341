// Package slurm reads jobs and nodes through Slurm's own commands.
package slurm

import (
	"slices"
	"time"
)

// JobState is a job's state as Slurm spells it.
type JobState string

// The states that raftup tells apart. Slurm has more.
const (
	Pending     JobState = "PENDING"
	Running     JobState = "RUNNING"
	Completed   JobState = "COMPLETED"
	Failed      JobState = "FAILED"
	Cancelled   JobState = "CANCELLED"
	Timeout     JobState = "TIMEOUT"
	NodeFail    JobState = "NODE_FAIL"
	OutOfMemory JobState = "OUT_OF_MEMORY"
	Preempted   JobState = "PREEMPTED"
	BootFail    JobState = "BOOT_FAIL"
	Deadline    JobState = "DEADLINE"
)

var endStates = []JobState{Completed, Failed, Cancelled, Timeout, NodeFail, OutOfMemory, Preempted, BootFail, Deadline}

// Ended reports whether a job in this state is over.
func (s JobState) Ended() bool { return slices.Contains(endStates, s) }

// Job is a plain job, an array's task, the tasks of an array that still wait,
// or one component of a heterogeneous job.
type Job struct {
	// RawID is the number that Slurm gave this very record.
	RawID string `json:"rawID"`
	// ID is what users see: 12, 12_3, 12_[4-9] or 12+1.
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	State     JobState `json:"state"`
	Reason    string   `json:"reason,omitempty"`
	User      string   `json:"user"`
	Partition string   `json:"partition"`
	Nodes     []string `json:"nodes,omitempty"`
	// RequiredNodes are the nodes that the job asked for by name.
	RequiredNodes []string  `json:"requiredNodes,omitempty"`
	ExitCode      int       `json:"exitCode,omitempty"`
	Signal        int       `json:"signal,omitempty"`
	Submitted     time.Time `json:"submitted,omitzero"`
	Started       time.Time `json:"started,omitzero"`
	Ended         time.Time `json:"ended,omitzero"`
}

// Occupies reports whether the job still holds the node.
func (j *Job) Occupies(node string) bool {
	return !j.State.Ended() && j.State != Pending && slices.Contains(j.Nodes, node)
}

// NodeState sums up a node's base state and flags.
type NodeState string

// The states that raftup tells apart. Others keep Slurm's spelling.
const (
	Idle      NodeState = "idle"
	Mixed     NodeState = "mixed"
	Allocated NodeState = "allocated"
	Down      NodeState = "down"
	// Draining takes no new jobs, but still runs some.
	Draining NodeState = "draining"
	// Drained takes no new jobs and runs none.
	Drained       NodeState = "drained"
	NotResponding NodeState = "not_responding"
)

// TakesJobs reports whether Slurm counts on a node in this state.
func (s NodeState) TakesJobs() bool { return s == Idle || s == Mixed || s == Allocated }

// Node is a Slurm node.
type Node struct {
	Name  string    `json:"name"`
	State NodeState `json:"state"`
	// Flags is the base state followed by Slurm's flags, such as mixed and drain.
	Flags      []string `json:"flags"`
	Partitions []string `json:"partitions,omitempty"`
	// Reason says why the node is down or drained, ReasonUser who said so, and ReasonTime when.
	Reason     string    `json:"reason,omitempty"`
	ReasonUser string    `json:"reasonUser,omitempty"`
	ReasonTime time.Time `json:"reasonTime,omitzero"`
}

// summarize reads the drain flag together with the base state, since the flag
// alone does not mean that the node is empty.
func summarize(flags []string) NodeState {
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(flags, func(flag string) bool { return slices.Contains(wanted, flag) })
	}
	switch {
	case has("down"):
		return Down
	case has("drain", "fail") && has("allocated", "mixed", "completing"):
		return Draining
	case has("drain", "fail"):
		return Drained
	case has("not_responding"):
		return NotResponding
	}
	return NodeState(flags[0])
}
