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
	Revoked     JobState = "REVOKED"
	Completing  JobState = "COMPLETING"
	// Requeued is also how accounting ends a run that was put back in the queue.
	Requeued    JobState = "REQUEUED"
	RequeueHold JobState = "REQUEUE_HOLD"
	RequeueFed  JobState = "REQUEUE_FED"
	SpecialExit JobState = "SPECIAL_EXIT"
	ResvDelHold JobState = "RESV_DEL_HOLD"
	Expediting  JobState = "EXPEDITING"
)

var (
	endStates     = []JobState{Completed, Failed, Cancelled, Timeout, NodeFail, OutOfMemory, Preempted, BootFail, Deadline, Revoked}
	waitingStates = []JobState{Pending, Requeued, RequeueHold, RequeueFed, SpecialExit, ResvDelHold, Expediting}
)

// EndStates lists the states of a job that is over.
func EndStates() []JobState { return slices.Clone(endStates) }

// Waits reports whether a job in this state is in the queue.
func (s JobState) Waits() bool { return slices.Contains(waitingStates, s) }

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
	// Dependency is what the job still waits for, such as afterok:12(unfulfilled).
	Dependency string `json:"dependency,omitempty"`
	// Requeues counts the runs before this one. Each requeue renews Submitted.
	Requeues int `json:"requeues,omitempty"`
	// Accounted marks a record from accounting alone, which lacks Requeues.
	Accounted bool `json:"accounted,omitempty"`
	// ExitCodeFolded is set if the true code may be 128 higher, since sacct before 25.11 takes that off.
	ExitCodeFolded bool `json:"exitCodeFolded,omitempty"`
	// Superseded is set in a history once Slurm has given the id to another job.
	Superseded bool `json:"superseded,omitempty"`
}

// Occupies reports whether the job still holds the node.
func (j *Job) Occupies(node string) bool {
	return !j.State.Ended() && !j.State.Waits() && slices.Contains(j.Nodes, node)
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
	// Maintenance is in a reservation for maintenance.
	Maintenance NodeState = "maintenance"
	Rebooting   NodeState = "rebooting"
	// These are Slurm's power saving at work.
	PoweringUp   NodeState = "powering_up"
	PoweringDown NodeState = "powering_down"
	PoweredDown  NodeState = "powered_down"
)

// TakesJobs reports whether Slurm counts on a node in this state.
func (s NodeState) TakesJobs() bool {
	return s == Idle || s == Mixed || s == Allocated || s.SavesPower()
}

// SavesPower reports whether Slurm has switched the node off, or is switching it, so that silence is no fault.
func (s NodeState) SavesPower() bool { return s == PoweringUp || s == PoweringDown || s == PoweredDown }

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
	case has("reboot_issued"):
		return Rebooting
	case has("down"):
		return Down
	case has("drain", "fail") && has("allocated", "mixed", "completing"):
		return Draining
	case has("drain", "fail"):
		return Drained
	case has("powering_up"):
		return PoweringUp
	case has("powering_down"):
		return PoweringDown
	case has("powered_down"):
		return PoweredDown
	case has("not_responding"):
		return NotResponding
	case has("maintenance", "maint"):
		return Maintenance
	}
	return NodeState(flags[0])
}
