package why

// Cause is a kind of answer. Scripts depend on the values, and more may be added.
type Cause string

// The causes.
const (
	// Unknown means that the history holds no explanation.
	Unknown Cause = "Unknown"
	// None means that nothing is wrong.
	None Cause = "None"

	OOMKilled       Cause = "OOMKilled"
	Evicted         Cause = "Evicted"
	Preempted       Cause = "Preempted"
	ContainerFailed Cause = "ContainerFailed"
	ProbeFailed     Cause = "ProbeFailed"
	CannotStart     Cause = "CannotStart"
	Unschedulable   Cause = "Unschedulable"
	PodFailed       Cause = "PodFailed"
	Deleted         Cause = "Deleted"
	VolumeFailed    Cause = "VolumeFailed"

	NodeLost      Cause = "NodeLost"
	NodeNotReady  Cause = "NodeNotReady"
	NodeRestarted Cause = "NodeRestarted"
	NodeDeleted   Cause = "NodeDeleted"
	NodeCondition Cause = "NodeCondition"
	Cordoned      Cause = "Cordoned"

	SlurmDrain    Cause = "SlurmDrain"
	SlurmNodeDown Cause = "SlurmNodeDown"
	Maintenance   Cause = "Maintenance"
	JobFailed     Cause = "JobFailed"
	// NodeFailed is Slurm's word for it, where the history has no more.
	NodeFailed Cause = "NodeFailed"
	TimeLimit  Cause = "TimeLimit"
	Cancelled  Cause = "Cancelled"
	Requeued   Cause = "Requeued"
	Suspended  Cause = "Suspended"
	Queued     Cause = "Queued"
	Held       Cause = "Held"
	Blocked    Cause = "Blocked"
)
