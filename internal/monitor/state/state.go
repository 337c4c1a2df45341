// Package state holds the little that the monitor keeps of pods, nodes, claims,
// events and Slurm's jobs and nodes. A value is never changed once it is made.
package state

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/state/vitals"
)

// Pod is a Kubernetes pod.
type Pod struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	// JobID is the Slurm job that the pod is tagged with.
	JobID string `json:"jobID,omitempty"`
	// SlurmNode is the Slurm node whose slurmd the pod runs.
	SlurmNode string `json:"slurmNode,omitempty"`
	// Scheduler is empty for the default one.
	Scheduler string          `json:"scheduler,omitempty"`
	Phase     corev1.PodPhase `json:"phase"`
	Reason    string          `json:"reason,omitempty"`
	Message   string          `json:"message,omitempty"`
	Created   time.Time       `json:"created"`
	// Terminating is when the pod's deletion was asked for.
	Terminating time.Time `json:"terminating,omitzero"`
	// Finalizers are kept once the pod's deletion has been asked for.
	Finalizers []string    `json:"finalizers,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	// Containers holds those that have a status, init containers first.
	Containers []Container `json:"containers,omitempty"`
	// Requests is what the pod as a whole asks of a node.
	Requests Requests `json:"requests,omitzero"`
	Claims   []string `json:"claims,omitempty"`
}

// Condition returns one of the pod's conditions, or the zero value.
func (p *Pod) Condition(name corev1.PodConditionType) Condition {
	for _, condition := range p.Conditions {
		if condition.Type == string(name) {
			return condition
		}
	}
	return Condition{}
}

// Container is a container's status.
type Container struct {
	Name string `json:"name"`
	Init bool   `json:"init,omitempty"`
	// Sidecar marks an init container that runs until the others are done.
	Sidecar bool `json:"sidecar,omitempty"`
	// FatalAtOnce are the probes whose first failure ends it.
	FatalAtOnce []Probe `json:"fatalAtOnce,omitempty"`
	// MemoryLimit is in bytes, or zero.
	MemoryLimit int64    `json:"memoryLimit,omitempty"`
	Restarts    int32    `json:"restarts,omitempty"`
	Requests    Requests `json:"requests,omitzero"`
	// WaitingReason and WaitingMessage are set while it waits to start.
	WaitingReason  string `json:"waitingReason,omitempty"`
	WaitingMessage string `json:"waitingMessage,omitempty"`
	// OtherTags are what its node has of an image that cannot be pulled.
	OtherTags []string `json:"otherTags,omitempty"`
	// Running is when the present run began.
	Running time.Time `json:"running,omitzero"`
	// Exit is set while it is terminated. LastExit ended the run before.
	Exit     *Exit `json:"exit,omitempty"`
	LastExit *Exit `json:"lastExit,omitempty"`
}

// Probe is a kind of check that can end a container. The kubelet's warnings begin with it.
type Probe string

// The probes.
const (
	Liveness Probe = "Liveness"
	Startup  Probe = "Startup"
)

// Exit is how a container's run ended.
type Exit struct {
	Code     int32     `json:"code"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// Requests are requested resources. Zero is no request.
type Requests struct {
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	GPUs        int64 `json:"gpus,omitempty"`
}

// Condition is a condition of a pod or a node.
type Condition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
	Since   time.Time              `json:"since,omitzero"`
}

// Trouble reports whether a node's condition is a bad sign. By convention,
// a condition is named for a problem unless it ends in Ready or Healthy.
func (c Condition) Trouble() bool {
	// SUNK and k3s report these as plain news.
	if c.Type == "SlurmRunning" || c.Type == "EtcdIsVoter" {
		return false
	}
	if strings.HasSuffix(c.Type, "Ready") || strings.HasSuffix(c.Type, "Healthy") {
		return c.Status != corev1.ConditionTrue
	}
	return c.Status == corev1.ConditionTrue
}

// Node is a Kubernetes node.
type Node struct {
	Name string `json:"name"`
	// SlurmName is what Slurm would call this machine.
	SlurmName  string      `json:"slurmName"`
	Created    time.Time   `json:"created"`
	Cordoned   bool        `json:"cordoned,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	// Vitals are for the metrics alone. Only raftup's nodes have them.
	Vitals *vitals.Report `json:"-"`
}

// Volume is a PersistentVolumeClaim.
type Volume struct {
	UID       string                            `json:"uid"`
	Namespace string                            `json:"namespace"`
	Name      string                            `json:"name"`
	Phase     corev1.PersistentVolumeClaimPhase `json:"phase"`
	Class     string                            `json:"class,omitempty"`
	Size      string                            `json:"size,omitempty"`
	Node      string                            `json:"node,omitempty"`
	// Provisioner is who was asked to make its volume.
	Provisioner string `json:"provisioner,omitempty"`
}

// Event is a Kubernetes event of type Warning.
type Event struct {
	UID   string `json:"uid"`
	About Ref    `json:"about"`
	// Container is the one that it is about, if any.
	Container string    `json:"container,omitempty"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Last      time.Time `json:"last"`
}

// Job is a Slurm job.
type Job struct{ *slurm.Job }

// SlurmNode is a Slurm node.
type SlurmNode struct{ *slurm.Node }
