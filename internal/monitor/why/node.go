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
	"raftup.dev/raftup/internal/monitor/words"
)

func (r *report) explainNode(kind state.Kind, name string) error {
	m := r.KubeMachine(name)
	if m.Kube.Object == nil || kind == state.KindSlurmNode {
		m = r.SlurmMachine(name)
	}
	if m.Kube.Object == nil && m.Slurm.Object == nil {
		return r.unheardOf(state.KindNode, name)
	}
	if m.Kube.Object != nil {
		r.show(m.Kube.Object.Ref())
	}
	if m.Slurm.Object != nil {
		r.show(m.Slurm.Object.Ref())
	}
	if r.answer.Verdict = r.Node(m); r.answer.Cause == None {
		r.noteLastTrouble(m)
	}
	if m.Slurmd.Object != nil {
		r.show(m.Slurmd.Object.Ref())
	}
	return nil
}

// Node gives the verdict on a machine. The sentence has all that is wrong with it, and the cause is the worst of that.
func (in *Inquiry) Node(m Machine) Verdict {
	subject, sources := m.Ref, []state.Kind{state.KindNode, state.KindSlurmNode}
	if m.Slurm.Object == nil {
		sources = sources[:1]
	} else if m.Kube.Object == nil {
		sources = sources[1:]
	}
	problems := slices.Concat(kubeProblems(m), in.slurmProblems(m))
	main, predicate := finding{cause: None}, "is healthy"
	if len(problems) > 0 {
		// Being cordoned is usually a consequence of the rest.
		main = cmp.Or(first(slices.DeleteFunc(slices.Clone(problems), func(f finding) bool { return f.cause == Cordoned || f.cause == None })), problems[0])
		var predicates []string
		for _, problem := range problems {
			predicates, main.level = append(predicates, problem.predicate), max(main.level, problem.level)
		}
		predicate = strings.Join(predicates, ", and ")
	}
	if main.cause != None {
		predicate += in.stillRuns(m, &main)
	}
	// People call both kinds a node.
	subject.Kind, main.node = state.KindNode, cmp.Or(main.node, subject.Name)
	main.blame = cmp.Or(main.blame, m.Ref)
	if main.cause == None {
		main.blame = state.Ref{}
	}
	return in.verdict(subject, main, predicate, sources...)
}

// kubeProblems lists what is wrong with a node now, the worst first.
func kubeProblems(m Machine) (problems []finding) {
	node := m.Kube.Object
	if node == nil {
		return nil
	}
	for _, c := range node.Conditions {
		switch {
		case !c.Trouble():
		case c.Type == string(corev1.NodeReady):
			problems = slices.Insert(problems, 0, unready(node.Name, c))
		case !m.Kube.Gone:
			meaning := words.NodeCondition(c)
			detail := strings.TrimSuffix(c.Type+"="+string(c.Status)+": "+c.Message, ": ")
			problems = append(problems, finding{cause: NodeCondition, level: meaning.Level, predicate: meaning.Text + quoted(detail), next: nextFor(meaning, node.Ref()), time: c.Since})
		}
	}
	switch {
	case m.Kube.Gone:
		for index := range problems {
			problems[index].level = words.Notice
		}
		problems = append(problems, finding{cause: Deleted, level: words.Notice, predicate: "was deleted from Kubernetes", time: m.Kube.Updated})
	case node.Cordoned:
		problems = append(problems, finding{cause: Cordoned, level: words.Notice, predicate: "is cordoned", next: "To let it take pods again, run `kubectl uncordon " + node.Name + "`."})
	}
	for index := range problems {
		if problems[index].blame = node.Ref(); m.Ref != node.Ref() {
			problems[index].predicate, problems[index].node = "is a pod on "+node.Name+", which "+problems[index].predicate, node.Name
		}
	}
	return problems
}

func (in *Inquiry) slurmProblems(m Machine) []finding {
	node := m.Slurm.Object
	if node == nil {
		return nil
	} else if m.Slurm.Gone {
		return []finding{{cause: Deleted, level: words.Notice, predicate: "was removed from Slurm", time: m.Slurm.Updated}}
	}
	meaning := words.SlurmNodeState(node.State)
	problem := finding{cause: outOfService(node.State), level: meaning.Level, predicate: meaning.Text + quoted(node.Reason), next: nextFor(meaning, node.Ref()), time: node.ReasonTime}
	if node.State == slurm.Drained {
		problem.predicate += ", with no jobs left"
	}
	root, hasRoot := in.slurmdTrouble(m)
	switch {
	case hasRoot && problem.cause == SlurmNodeDown:
		root.level, root.predicate = problem.level, problem.predicate+" because "+root.clause
		return []finding{root}
	case hasRoot:
		root.predicate = "has no slurmd, because " + root.clause
		if meaning.Level == words.Fine {
			return []finding{root}
		}
		return []finding{problem, root}
	case meaning.Level == words.Fine:
		return nil
	}
	return []finding{problem}
}

func outOfService(nodeState slurm.NodeState) Cause {
	switch {
	case nodeState.TakesJobs(), nodeState == "future":
		return None
	case nodeState == slurm.Draining, nodeState == slurm.Drained:
		return SlurmDrain
	case nodeState == slurm.Maintenance, nodeState == slurm.Rebooting:
		return Maintenance
	}
	return SlurmNodeDown
}

// stillRuns names the jobs that a machine in trouble has, which make that trouble worse.
func (in *Inquiry) stillRuns(m Machine, main *finding) string {
	node := m.Slurm.Object
	if node == nil || m.Slurm.Gone || node.State == slurm.Drained || node.State == slurm.Down {
		return ""
	}
	var ids []string
	for _, job := range history.Find[*state.Job](in.view, history.Selection{Tie: history.JobsOn(node.Name), During: history.Still(), Order: history.ByLabel, Limit: maxEvidence}) {
		if job.Object.Occupies(node.Name) {
			ids = append(ids, job.Object.ID)
		}
	}
	jobs := state.Named("job", ids)
	if m.Kube.Gone && (jobs != "" || node.State.TakesJobs()) {
		main.level, main.next = max(main.level, words.Warning), deletedButUsed(node.Name)
	}
	switch {
	case node.State == slurm.Draining:
		return ", so do not remove it yet: it still runs " + cmp.Or(jobs, "jobs")
	case jobs != "":
		if main.cause == Cordoned {
			main.level, main.next = words.Warning, "Before you take it away, run `raftup node drain "+m.Kube.Object.Name+"`, which drains it in Slurm too."
		}
		return ", but Slurm still has " + jobs + " on it"
	case m.Kube.Gone && node.State.TakesJobs():
		return ", but Slurm still sends jobs to it"
	}
	return ""
}

func deletedButUsed(slurmNode string) string {
	return "Drain it in Slurm with `scontrol update NodeName=" + slurmNode + " State=DRAIN Reason=removed`, or restart its kubelet to register it again."
}

func (r *report) noteLastTrouble(m Machine) {
	var last history.Change
	for _, change := range r.timeline {
		if IsTrouble(change) && change.Topic != state.TopicWarning && !isJoining(m.Kube.Object, change.Fact) && !change.Time.Before(last.Time) {
			last = change
		}
	}
	if !last.Time.IsZero() {
		r.note(fmt.Sprintf("Its last trouble was at %s%s.", clock(last.Time), quoted(last.Text())))
	}
}
