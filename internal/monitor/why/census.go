package why

import (
	"slices"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// Machines lists all that Kubernetes or Slurm has now. It reads them together, which is far quicker than one by one.
func (in *Inquiry) Machines() (machines []Machine) {
	kubeNodes, slurmNodes := history.Present[*state.Node](in.view), history.Present[*state.SlurmNode](in.view)
	bySlurmName := make(map[string]nodeRecord, len(kubeNodes))
	for _, node := range kubeNodes {
		in.nodes[node.Object.Name], bySlurmName[node.Object.SlurmName] = node, node
	}
	slurmds := history.Selection{Links: []string{}}
	for _, node := range slurmNodes {
		in.slurmdPods[node.Object.Name], slurmds.Links = nil, append(slurmds.Links, history.SlurmdOf(node.Object.Name))
	}
	for _, pod := range history.Find[*state.Pod](in.view, slurmds) {
		in.slurmdPods[pod.Object.SlurmNode] = append(in.slurmdPods[pod.Object.SlurmNode], pod)
	}
	joined := make(map[string]bool, len(kubeNodes))
	for _, node := range slurmNodes {
		name := node.Object.Name
		pods := in.slurmdPods[name]
		slices.SortStableFunc(pods, func(a, b podRecord) int { return b.Object.Created.Compare(a.Object.Created) })
		if len(pods) > 0 {
			in.slurmMachines[name] = Machine{Ref: slurmNodeRef(name), Kube: in.kubeNode(pods[0].Object.Node), Slurm: node, Slurmd: pods[0]}
		} else if kube, named := bySlurmName[name]; named {
			in.slurmMachines[name] = Machine{Ref: kube.Object.Ref(), Kube: kube, Slurm: node}
		}
		m := in.SlurmMachine(name)
		if machines = append(machines, m); m.Kube.Object != nil {
			joined[m.Kube.Object.Name] = true
		}
	}
	for _, node := range kubeNodes {
		if !joined[node.Object.Name] {
			machines = append(machines, Machine{Ref: node.Object.Ref(), Kube: node})
		}
	}
	return machines
}
