package row

import (
	"iter"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

// Labels are what every payload says of its origin.
type Labels struct {
	Cluster string
	// Zone decides on which day a moment falls. Nil is UTC.
	Zone *time.Location
	// ByPartition adds the partition to derived_cluster.
	ByPartition bool
}

// Builder makes the payloads of one moment.
type Builder struct {
	header      Payload
	byPartition bool
	slurm       *state.Slurm
}

// At returns a Builder that joins rows with what Slurm reported.
func (l Labels) At(now time.Time, trigger Trigger, slurm *state.Slurm) Builder {
	if now = now.UTC(); l.Zone != nil {
		now = now.In(l.Zone)
	}
	header := Payload{DS: now.Format(time.DateOnly), CollectionUnixtime: now.Unix(), Cluster: l.Cluster, DerivedCluster: l.Cluster, Trigger: trigger}
	return Builder{header: header, byPartition: l.ByPartition, slurm: slurm}
}

// Snapshot yields every row.
func (b Builder) Snapshot(snapshot state.Snapshot) iter.Seq[Payload] {
	return func(yield func(Payload) bool) {
		all := func(payloads []Payload) bool {
			for _, payload := range payloads {
				if !yield(payload) {
					return false
				}
			}
			return true
		}
		for _, pod := range snapshot.Pods {
			if !all(b.pod(pod)) {
				return
			}
		}
		for _, node := range snapshot.Nodes {
			if !all(b.node(node)) {
				return
			}
		}
	}
}

// Rows returns the rows of a pod or a node. Other objects have none.
func (b Builder) Rows(object state.Object) []Payload {
	switch object := object.(type) {
	case *state.Pod:
		return b.pod(object)
	case *state.Node:
		return b.node(object)
	}
	return nil
}

func (b Builder) headerIn(partition string) Payload {
	header := b.header
	// A waiting job may list several partitions, of which none is its own yet.
	if b.byPartition && partition != "" && !strings.Contains(partition, ",") {
		header.DerivedCluster += "." + partition
	}
	return header
}

func (b Builder) pod(pod *state.Pod) []Payload {
	shared := Pod{
		Name: pod.Name, Namespace: pod.Namespace, NodeName: pod.Node, Phase: string(pod.Phase), SlurmJobID: pod.JobID,
		UID: pod.UID, Reason: pod.Reason, Message: pod.Message,
		CreatedUnixtime: unixtime(pod.Created), TerminatingUnixtime: unixtime(pod.Terminating),
	}
	if job := b.slurm.Job(pod.JobID); job != nil {
		shared.SlurmUser, shared.SlurmPartition = job.User, job.Partition
		if !b.slurm.Stale {
			shared.SlurmJobState = string(job.State)
		}
	}
	containers := pod.Containers
	if len(containers) == 0 {
		containers = []state.Container{{Requests: pod.Requests}}
	}
	payloads := make([]Payload, len(containers))
	for index, container := range containers {
		payloads[index] = b.headerIn(shared.SlurmPartition)
		payloads[index].Pod = withContainer(shared, container)
	}
	return payloads
}

func withContainer(row Pod, c state.Container) *Pod {
	row.ContainerName, row.InitContainer, row.RestartCount = c.Name, c.Init, c.Restarts
	row.CPURequestMillicores, row.MemoryRequestBytes, row.GPURequest = c.Requests.MilliCPU, c.Requests.MemoryBytes, c.Requests.GPUs
	switch {
	case c.Exit != nil:
		row.ContainerState, row.TerminationReason, row.ExitCode = "terminated", c.Exit.Reason, &c.Exit.Code
		row.StartedUnixtime, row.FinishedUnixtime = unixtime(c.Exit.Started), unixtime(c.Exit.Finished)
	case !c.Running.IsZero():
		row.ContainerState, row.StartedUnixtime = "running", unixtime(c.Running)
	case c.Name != "":
		row.ContainerState, row.WaitingReason = "waiting", c.WaitingReason
	}
	if last := c.LastExit; last != nil {
		row.LastTerminationReason, row.LastExitCode, row.LastFinishedUnixtime = last.Reason, &last.Code, unixtime(last.Finished)
	}
	return &row
}

func (b Builder) node(node *state.Node) []Payload {
	shared := NodeCondition{Name: node.Name, Unschedulable: node.Cordoned}
	var partition string
	if inSlurm := b.slurm.Nodes[node.SlurmName]; inSlurm != nil {
		shared.SlurmNodeName = inSlurm.Name
		if !b.slurm.Stale {
			shared.SlurmNodeState = string(inSlurm.State)
		}
		if len(inSlurm.Partitions) > 0 {
			partition = inSlurm.Partitions[0]
		}
	}
	payloads := make([]Payload, len(node.Conditions))
	for index, condition := range node.Conditions {
		row := shared
		row.ConditionType, row.Status, row.Reason, row.Message = condition.Type, string(condition.Status), condition.Reason, condition.Message
		row.TransitionUnixtime = unixtime(condition.Since)
		payloads[index] = b.headerIn(partition)
		payloads[index].NodeCondition = &row
	}
	return payloads
}
