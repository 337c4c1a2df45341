package why

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// Machine is one node as Kubernetes and Slurm know it. Each record's Object may be nil.
type Machine struct {
	// Ref is what to call it: its Kubernetes node, unless there is none or it was looked up as a Slurm node that is a pod.
	Ref   state.Ref
	Kube  history.Record[*state.Node]
	Slurm history.Record[*state.SlurmNode]
	// Slurmd is the pod that runs its slurmd, under Slinky's operator and SUNK.
	Slurmd history.Record[*state.Pod]
}

func nodeRef(name string) state.Ref { return state.Ref{Kind: state.KindNode, Key: name, Name: name} }

func slurmNodeRef(name string) state.Ref {
	return state.Ref{Kind: state.KindSlurmNode, Key: name, Name: name}
}

func (in *Inquiry) kubeNode(name string) nodeRecord {
	return remember(in.nodes, name, func() nodeRecord { return first(history.Keyed[*state.Node](in.view, name)) })
}

// KubeMachine finds a machine by its name in Kubernetes.
func (in *Inquiry) KubeMachine(name string) Machine {
	m := Machine{Ref: nodeRef(name), Kube: in.kubeNode(name)}
	if m.Kube.Object == nil {
		return m
	}
	names := []string{m.Kube.Object.SlurmName}
	for _, pod := range history.Linked[*state.Pod](in.view, history.SlurmdOn(name)) {
		names = append(names, pod.Object.SlurmNode)
	}
	for _, slurmName := range names {
		// A slurmd's pod may have moved on to another node.
		if other := in.SlurmMachine(slurmName); other.Slurm.Object != nil && (other.Slurmd.Object == nil || other.Slurmd.Object.Node == name && !other.Slurm.Gone) {
			m.Slurm, m.Slurmd = other.Slurm, other.Slurmd
			break
		}
	}
	return m
}

// SlurmMachine finds a machine by its name in Slurm.
func (in *Inquiry) SlurmMachine(name string) Machine {
	return remember(in.slurmMachines, name, func() Machine {
		m := Machine{Ref: slurmNodeRef(name), Slurm: first(history.Keyed[*state.SlurmNode](in.view, name))}
		if pods := in.slurmdsOf(name); len(pods) > 0 {
			m.Slurmd, m.Kube = pods[0], in.kubeNode(pods[0].Object.Node)
			return m
		}
		for _, node := range history.Linked[*state.Node](in.view, name) {
			if node.Object.SlurmName == name {
				m.Ref, m.Kube, in.nodes[node.Object.Name] = node.Object.Ref(), node, node
				break
			}
		}
		return m
	})
}

// slurmMachineAt is SlurmMachine with the slurmd's pod of a past moment, and that pod's node.
func (in *Inquiry) slurmMachineAt(name string, moment time.Time) Machine {
	m := in.SlurmMachine(name)
	for _, pod := range in.slurmdsOf(name) {
		if !pod.Object.Created.After(moment) {
			m.Slurmd, m.Kube = pod, in.kubeNode(pod.Object.Node)
			break
		}
	}
	return m
}

// slurmdsOf lists the pods that have been a Slurm node, the latest first.
func (in *Inquiry) slurmdsOf(name string) []podRecord {
	return remember(in.slurmdPods, name, func() []podRecord {
		pods := slices.DeleteFunc(history.Linked[*state.Pod](in.view, history.SlurmdOf(name)), func(r podRecord) bool { return r.Object.SlurmNode != name })
		slices.SortStableFunc(pods, func(a, b podRecord) int { return b.Object.Created.Compare(a.Object.Created) })
		return pods
	})
}

// Disagreement says how Kubernetes and Slurm differ on whether the machine can take work, or nothing.
func (m Machine) Disagreement() string {
	if m.Kube.Object == nil || m.Slurm.Object == nil || m.Slurm.Gone || m.Slurm.Object.State.SavesPower() {
		return ""
	}
	ready := readiness(m.Kube.Object).Status == corev1.ConditionTrue
	switch takesJobs := m.Slurm.Object.State.TakesJobs(); {
	case takesJobs && m.Kube.Gone:
		return "Slurm still sends jobs to a node that was deleted from Kubernetes"
	case takesJobs && !ready:
		return "Slurm still sends jobs to a node that is not ready"
	case takesJobs && m.Kube.Object.Cordoned:
		return "Slurm still sends jobs to a cordoned node"
	case !takesJobs && ready && !m.Kube.Object.Cordoned && !m.Kube.Gone:
		return "Kubernetes still sends pods to a node that is out of service in Slurm"
	}
	return ""
}

func readiness(node *state.Node) state.Condition {
	for _, condition := range node.Conditions {
		if condition.Type == string(corev1.NodeReady) {
			return condition
		}
	}
	return state.Condition{}
}

// isJoining recognises the moment of not being ready with which every node begins.
func isJoining(node *state.Node, fact state.Fact) bool {
	return node != nil && fact.Part == string(corev1.NodeReady) && fact.State == string(corev1.ConditionFalse) && fact.Time.Sub(node.Created).Abs() <= skew
}
