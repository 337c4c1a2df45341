package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// machine is one node as Kubernetes and Slurm know it. Either may be missing.
type machine struct {
	name  string
	kube  history.Record[*state.Node]
	slurm history.Record[*state.SlurmNode]
}

func (m machine) refs() (refs []state.Ref) {
	if m.kube.Object != nil {
		refs = append(refs, m.kube.Object.Ref())
	}
	if m.slurm.Object != nil {
		refs = append(refs, m.slurm.Object.Ref())
	}
	return refs
}

// isJoining recognises the moment of not being ready with which every node begins.
func (m machine) isJoining(change history.Change) bool {
	node := m.kube.Object
	return node != nil && change.Part == string(corev1.NodeReady) && change.State == string(corev1.ConditionFalse) &&
		change.Time.Sub(node.Created).Abs() <= skew
}

func (in *inquiry) kubeMachine(name string) machine {
	m := machine{name: name, kube: first(history.Keyed[*state.Node](in.view, name))}
	if m.kube.Object != nil {
		m.slurm = first(history.Keyed[*state.SlurmNode](in.view, m.kube.Object.SlurmName))
	}
	return m
}

func (in *inquiry) slurmMachine(name string) machine {
	m := machine{name: name, slurm: first(history.Keyed[*state.SlurmNode](in.view, name))}
	for _, node := range history.Linked[*state.Node](in.view, name) {
		if node.Object.SlurmName == name {
			m.name, m.kube = node.Object.Name, node
			break
		}
	}
	return m
}

func first[T any](items []T) (item T) {
	if len(items) > 0 {
		return items[0]
	}
	return item
}

func nodeRef(name string) state.Ref { return state.Ref{Kind: state.KindNode, Key: name, Name: name} }

func (in *inquiry) node(name string) (*Answer, error) {
	m := in.kubeMachine(name)
	if m.kube.Object == nil {
		m = in.slurmMachine(name)
	}
	if len(m.refs()) == 0 {
		return nil, in.unheardOf(state.KindNode, name)
	}
	for _, ref := range m.refs() {
		in.show(ref)
	}
	subject := nodeRef(m.name)
	problems := slices.Concat(kubeProblems(m), in.slurmProblems(m))
	if len(problems) == 0 {
		return finding{cause: None, node: m.name}.answer(subject, subject.String()+" is healthy"+in.lastTrouble(m)), nil
	}
	var clauses []string
	for _, problem := range problems {
		clauses = append(clauses, problem.clause)
	}
	// Being cordoned is usually a consequence of the rest.
	main := problems[0]
	if main.cause == Cordoned && len(problems) > 1 {
		main = problems[1]
	}
	main.node = m.name
	return main.answer(subject, subject.String()+" "+strings.Join(clauses, ", and ")), nil
}

// kubeProblems lists what is wrong with a node now, the worst first.
func kubeProblems(m machine) (problems []finding) {
	node := m.kube.Object
	if node == nil {
		return nil
	}
	for _, c := range node.Conditions {
		switch {
		case !c.Trouble():
		case c.Type == string(corev1.NodeReady):
			cause, predicate := unready(string(c.Status), c.Message)
			problems = slices.Insert(problems, 0, finding{cause: cause, clause: predicate, time: c.Since})
		default:
			problems = append(problems, finding{cause: NodeCondition, clause: "has " + c.Type + "=" + string(c.Status) + quoted(c.Message), time: c.Since})
		}
	}
	if m.kube.Gone {
		return append(problems, finding{cause: Deleted, clause: "was deleted from Kubernetes", time: m.kube.Updated})
	}
	if node.Cordoned {
		problems = append(problems, finding{cause: Cordoned, clause: "is cordoned"})
	}
	return problems
}

// unready describes a Ready condition that is not true.
func unready(status, message string) (Cause, string) {
	if status == string(corev1.ConditionUnknown) {
		return NodeLost, "stopped responding"
	}
	return NodeNotReady, "became not ready" + quoted(message)
}

func (in *inquiry) slurmProblems(m machine) []finding {
	node := m.slurm.Object
	if node == nil || node.State.TakesJobs() && !m.slurm.Gone {
		return nil
	}
	if m.slurm.Gone {
		return []finding{{cause: Deleted, clause: "was removed from Slurm", time: m.slurm.Updated}}
	}
	problem := finding{cause: SlurmNodeDown, clause: "is " + string(node.State) + " in Slurm" + quoted(node.Reason), time: node.ReasonTime}
	switch node.State {
	case slurm.Drained:
		problem.cause, problem.clause = SlurmDrain, problem.clause+", with no jobs left"
	case slurm.Draining:
		var jobs []string
		for _, job := range history.Present[*state.Job](in.view) {
			if job.Object.Occupies(node.Name) {
				jobs = append(jobs, job.Object.ID)
			}
		}
		slices.Sort(jobs)
		problem.cause = SlurmDrain
		problem.clause += ", so do not remove it yet: it still runs " + cmp.Or(state.Named("job", jobs), "jobs")
	}
	return []finding{problem}
}

func (in *inquiry) lastTrouble(m machine) string {
	var last history.Change
	for _, change := range in.timeline {
		if IsTrouble(change) && change.Topic != state.TopicWarning && !m.isJoining(change) && !change.Time.Before(last.Time) {
			last = change
		}
	}
	if last.Time.IsZero() {
		return ""
	}
	return fmt.Sprintf(" now. Its last trouble was at %s: %s", clock(last.Time), firstLine(last.Text()))
}
