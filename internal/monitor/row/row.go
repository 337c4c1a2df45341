// Package row defines the rows that sinks receive. Those fields that Meta's
// GPU Cluster Monitoring (GCM) has carry its names, so its tables take them.
package row

import "time"

// Trigger says why a row was written.
type Trigger string

// The triggers.
const (
	// Interval rows together are one complete snapshot.
	Interval Trigger = "interval"
	// Change rows are written between snapshots, as things happen.
	Change Trigger = "change"
	// Removal rows are the last of a pod or a node.
	Removal Trigger = "removal"
)

// Payload holds one row: Pod or NodeCondition.
type Payload struct {
	DS                 string         `json:"ds" jsonschema:"The day of collection, as YYYY-MM-DD, in UTC unless --timezone is given."`
	CollectionUnixtime int64          `json:"collection_unixtime" jsonschema:"Seconds since 1970. All rows of a snapshot share one value."`
	Cluster            string         `json:"cluster" jsonschema:"The value of --cluster."`
	DerivedCluster     string         `json:"derived_cluster" jsonschema:"The cluster, or CLUSTER.PARTITION under --heterogeneous-cluster-v1 when the partition is known."`
	Trigger            Trigger        `json:"trigger" jsonschema:"interval: part of a snapshot. change: the row changed since. removal: the pod or node is gone."`
	Pod                *Pod           `json:"pod,omitempty" jsonschema:"One container. A pod with no container status yet has one row without a container."`
	NodeCondition      *NodeCondition `json:"node_condition,omitempty" jsonschema:"One condition of one node."`
}

// Pod describes one container of a pod.
type Pod struct {
	Name          string `json:"name"`
	Namespace     string `json:"namespace"`
	NodeName      string `json:"node_name,omitempty"`
	Phase         string `json:"phase,omitempty"`
	RestartCount  int32  `json:"restart_count"`
	ContainerName string `json:"container_name,omitempty"`
	SlurmJobID    string `json:"slurm_job_id,omitempty"`

	UID                   string `json:"uid"`
	Reason                string `json:"reason,omitempty" jsonschema:"Why the pod is in its phase, such as Evicted."`
	Message               string `json:"message,omitempty"`
	InitContainer         bool   `json:"init_container"`
	ContainerState        string `json:"container_state,omitempty" jsonschema:"waiting, running or terminated."`
	WaitingReason         string `json:"waiting_reason,omitempty"`
	TerminationReason     string `json:"termination_reason,omitempty"`
	ExitCode              *int32 `json:"exit_code,omitempty"`
	LastTerminationReason string `json:"last_termination_reason,omitempty" jsonschema:"How the run before this one ended."`
	LastExitCode          *int32 `json:"last_exit_code,omitempty"`

	CPURequestMillicores int64 `json:"cpu_request_millicores,omitempty" jsonschema:"Requests are the container's, or the pod's in a row without a container."`
	MemoryRequestBytes   int64 `json:"memory_request_bytes,omitempty"`
	GPURequest           int64 `json:"gpu_request,omitempty"`

	CreatedUnixtime      int64 `json:"created_unixtime,omitempty"`
	StartedUnixtime      int64 `json:"started_unixtime,omitempty"`
	FinishedUnixtime     int64 `json:"finished_unixtime,omitempty"`
	LastFinishedUnixtime int64 `json:"last_finished_unixtime,omitempty"`
	TerminatingUnixtime  int64 `json:"terminating_unixtime,omitempty" jsonschema:"When the pod's deletion was asked for."`

	SlurmJobState  string `json:"slurm_job_state,omitempty" jsonschema:"Absent while Slurm does not answer."`
	SlurmUser      string `json:"slurm_user,omitempty"`
	SlurmPartition string `json:"slurm_partition,omitempty"`
}

// NodeCondition describes one condition of a node.
type NodeCondition struct {
	Name          string `json:"name"`
	ConditionType string `json:"condition_type"`
	Status        string `json:"status"`
	Reason        string `json:"reason,omitempty"`
	Message       string `json:"message,omitempty"`

	TransitionUnixtime int64  `json:"transition_unixtime,omitempty"`
	Unschedulable      bool   `json:"unschedulable" jsonschema:"The node is cordoned."`
	SlurmNodeName      string `json:"slurm_node_name,omitempty" jsonschema:"Set when Slurm knows the node."`
	SlurmNodeState     string `json:"slurm_node_state,omitempty" jsonschema:"Such as idle, mixed, allocated, draining, drained or down. Absent while Slurm does not answer."`
}

func unixtime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}
