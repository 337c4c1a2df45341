package dashboard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// nodeRow is one machine. Kube or Slurm is nil where that side does not know it.
type nodeRow struct {
	Name       string
	Kube       *state.Node
	Slurm      *state.SlurmNode
	KubeStates []badge
	SlurmState badge
	Pods       int
	Jobs       string
	// Disagreement says how the two sides differ on whether the machine can take work.
	Disagreement string
}

func nodeRows(view *history.View, pods []history.Record[*state.Pod], jobs []history.Record[*state.Job]) (rows []nodeRow) {
	unmatched := map[string]*state.SlurmNode{}
	for _, record := range history.Present[*state.SlurmNode](view) {
		unmatched[record.Object.Name] = record.Object
	}
	for _, record := range history.Present[*state.Node](view) {
		node := record.Object
		rows = append(rows, nodeRow{Name: node.Name, Kube: node, KubeStates: kubeStates(node), Slurm: unmatched[node.SlurmName]})
		delete(unmatched, node.SlurmName)
	}
	for name, node := range unmatched {
		rows = append(rows, nodeRow{Name: name, Slurm: node})
	}
	podCounts, running := workByNode(pods, jobs)
	for index := range rows {
		row := &rows[index]
		if row.Pods = podCounts[row.Name]; row.Slurm != nil {
			row.SlurmState = badge{string(row.Slurm.State), slurmNodeTone(row.Slurm.State)}
			row.Jobs, row.Disagreement = state.Named("job", running[row.Slurm.Name]), disagreement(row.Kube, row.Slurm)
		}
	}
	slices.SortFunc(rows, func(a, b nodeRow) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func workByNode(pods []history.Record[*state.Pod], jobs []history.Record[*state.Job]) (podCounts map[string]int, running map[string][]string) {
	podCounts, running = map[string]int{}, map[string][]string{}
	for _, pod := range pods {
		if phase := pod.Object.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			podCounts[pod.Object.Node]++
		}
	}
	for _, record := range jobs {
		if job := record.Object; !job.State.Ended() && job.State != slurm.Pending {
			for _, node := range job.Nodes {
				running[node] = append(running[node], job.ID)
			}
		}
	}
	return podCounts, running
}

func (r nodeRow) urgency() int {
	urgency := r.SlurmState.Tone.urgency()
	for _, state := range r.KubeStates {
		urgency = max(urgency, state.Tone.urgency())
	}
	if r.Disagreement != "" {
		urgency += 10
	}
	return urgency
}

func readyBadge(status corev1.ConditionStatus) badge {
	switch status {
	case corev1.ConditionTrue:
		return badge{"Ready", good}
	case corev1.ConditionFalse:
		return badge{"NotReady", bad}
	}
	return badge{"Lost", bad}
}

// kubeStates begins with the node's readiness.
func kubeStates(node *state.Node) []badge {
	badges := []badge{readyBadge(corev1.ConditionFalse)}
	for _, condition := range node.Conditions {
		if condition.Type == string(corev1.NodeReady) {
			badges[0] = readyBadge(condition.Status)
		} else if condition.Trouble() {
			badges = append(badges, badge{condition.Type, warning})
		}
	}
	if node.Cordoned {
		badges = append(badges, badge{"Cordoned", drained})
	}
	return badges
}

func slurmNodeTone(nodeState slurm.NodeState) tone {
	switch nodeState {
	case slurm.Idle:
		return good
	case slurm.Mixed, slurm.Allocated:
		return busy
	case slurm.Draining:
		return warning
	case slurm.Drained:
		return drained
	case slurm.Down, slurm.NotResponding:
		return bad
	}
	return quiet
}

func disagreement(kube *state.Node, inSlurm *state.SlurmNode) string {
	if kube == nil {
		return ""
	}
	ready := kubeStates(kube)[0].Tone == good
	switch takesJobs := inSlurm.State.TakesJobs(); {
	case takesJobs && !ready:
		return "Slurm still sends jobs to a node that is not ready"
	case takesJobs && kube.Cordoned:
		return "Slurm still sends jobs to a cordoned node"
	case !takesJobs && ready && !kube.Cordoned:
		return "Kubernetes still sends pods to a node that is out of service in Slurm"
	}
	return ""
}
