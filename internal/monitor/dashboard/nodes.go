package dashboard

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/monitor/words"
)

// machine is a node with the verdict on it, and its states in Kubernetes and in Slurm.
type machine struct {
	why.Machine
	verdict         why.Verdict
	inKube, inSlurm []words.Meaning
}

const disagreementLabel = "Disagreement"

func (a *artist) judged(m why.Machine) machine {
	judged := machine{Machine: m, verdict: a.inquiry.Node(m)}
	if m.Kube.Gone {
		judged.inKube = []words.Meaning{{Label: "Deleted", Level: judged.verdict.Level}}
	} else if node := m.Kube.Object; node != nil {
		for _, condition := range node.Conditions {
			if condition.Type == string(corev1.NodeReady) {
				judged.inKube = slices.Insert(judged.inKube, 0, words.NodeCondition(condition))
			} else if condition.Trouble() {
				judged.inKube = append(judged.inKube, words.NodeCondition(condition))
			}
		}
		if node.Cordoned {
			judged.inKube = append(judged.inKube, words.Meaning{Label: "Cordoned", Level: words.Notice})
		}
	}
	if m.Slurm.Gone {
		judged.inSlurm = []words.Meaning{{Label: "Removed", Level: words.Notice}}
	} else if node := m.Slurm.Object; node != nil {
		judged.inSlurm = []words.Meaning{words.SlurmNodeState(node.State)}
	}
	return judged
}

// states lists all that the list of nodes can be filtered by.
func (m machine) states() []words.Meaning {
	all := slices.Concat(m.inKube, m.inSlurm)
	if m.Disagreement() != "" {
		all = append(all, words.Meaning{Label: disagreementLabel, Level: words.Warning})
	}
	return all
}

func (m machine) names() (names []string) {
	if m.Kube.Object != nil {
		names = append(names, m.Kube.Object.Name)
	}
	if m.Slurm.Object != nil {
		names = append(names, m.Slurm.Object.Name)
	}
	return slices.Compact(names)
}

func (m machine) gone() bool {
	return (m.Kube.Object == nil || m.Kube.Gone) && (m.Slurm.Object == nil || m.Slurm.Gone)
}

func byUrgency(a, b machine) int {
	return cmp.Or(cmp.Compare(b.verdict.Level, a.verdict.Level), b.verdict.Time.Compare(a.verdict.Time), cmp.Compare(a.Ref.Name, b.Ref.Name))
}

// allMachines lists those that exist on either side, the most urgent first.
func (a *artist) allMachines() []machine {
	if a.machines == nil {
		for _, m := range a.inquiry.Machines() {
			a.machines = append(a.machines, a.judged(m))
		}
		slices.SortFunc(a.machines, byUrgency)
	}
	return a.machines
}

// formerMachines lists those that are gone from both sides.
func (a *artist) formerMachines(words []string) []machine {
	gone := history.Selection{Presence: history.OnlyGone, Words: words}
	var refs []state.Ref
	for _, node := range history.Find[*state.Node](a.view, gone) {
		refs = append(refs, node.Object.Ref())
	}
	for _, node := range history.Find[*state.SlurmNode](a.view, gone) {
		refs = append(refs, node.Object.Ref())
	}
	return slices.DeleteFunc(a.machinesOf(refs), func(m machine) bool { return !m.gone() })
}

func (a *artist) machineOf(ref state.Ref) why.Machine {
	if ref.Kind == state.KindSlurmNode {
		return a.inquiry.SlurmMachine(ref.Key)
	}
	return a.inquiry.KubeMachine(ref.Key)
}

// machinesOf gives each machine once, the most urgent first.
func (a *artist) machinesOf(refs []state.Ref) (machines []machine) {
	// One by one, many would take longer than all.
	known := map[state.Ref]machine{}
	if len(refs) > pageRows {
		for _, m := range a.allMachines() {
			for _, ref := range a.scopeOfMachine(m.Machine).own {
				known[ref] = m
			}
		}
	}
	seen := map[state.Ref]bool{}
	for _, ref := range refs {
		m, isKnown := known[ref]
		if !isKnown {
			m = a.judged(a.machineOf(ref))
			known[ref] = m
		}
		if !seen[m.Ref] && ref.Key != "" {
			seen[m.Ref], machines = true, append(machines, m)
		}
	}
	slices.SortFunc(machines, byUrgency)
	return machines
}

func (a *artist) nodeTable(l listing, machines []machine) *table {
	t := &table{ID: "nodes", Title: "Nodes", Empty: "There are no nodes.", Columns: []column{
		{Title: "Node", sort: "name"}, {Title: "Kubernetes", sort: "kubernetes"}, {Title: "Slurm", sort: "slurm"}, {Title: "Has now"}, {Title: "Trouble", sort: "trouble", Wide: true},
	}}
	counts, withSlurm := map[string]int{}, anyInSlurm(machines)
	machines = slices.DeleteFunc(slices.Clone(machines), func(m machine) bool {
		texts, chosen := append(m.names(), predicate(m.verdict)), l.status == ""
		if m.Slurm.Object != nil {
			texts = append(texts, m.Slurm.Object.Partitions...)
		}
		if !l.matches(texts...) || l.show == showTrouble && !m.verdict.Level.Trouble() || l.show != "" && m.gone() != (l.show == string(history.OnlyGone)) {
			return true
		}
		for _, meaning := range m.states() {
			counts[meaning.Label]++
			chosen = chosen || meaning.Label == l.status
		}
		return !chosen
	})
	const byDefault = "-trouble"
	order, descending := l.order(t.Columns, byDefault)
	t.Total = len(machines)
	for _, m := range sortAndCut(l, machines, descending, func(x, y machine) int {
		switch order {
		case "name":
			return cmp.Compare(x.Ref.Name, y.Ref.Name)
		case "kubernetes":
			return cmp.Compare(labels(x.inKube), labels(y.inKube))
		case "slurm":
			return cmp.Compare(labels(x.inSlurm), labels(y.inSlurm))
		}
		return byUrgency(y, x)
	}) {
		name, trouble := cell{Links: []link{linkTo(m.Ref)}}, reason(m.verdict)
		name.Aside = strings.Join(slices.DeleteFunc(m.names(), func(name string) bool { return name == m.Ref.Name }), "")
		trouble.Aside = m.Disagreement()
		t.Rows = append(t.Rows, row{string(m.Ref.Kind) + "-" + m.Ref.Key, []cell{name, a.sideCell(m.inKube, state.KindNode), a.sideCell(m.inSlurm, state.KindSlurmNode), a.workCell(m), trouble}})
	}
	if !withSlurm {
		t.dropColumn("Slurm")
	}
	show := newChoice("show", "Show", l.show, option{Value: showTrouble, Text: "in trouble"}, option{Value: string(history.OnlyGone), Text: "gone"})
	show.Options[0].Text = "existing"
	return l.frame(t, byDefault, controls{Choices: []choice{newChoice("status", "State", l.status, countedOptions(counts)...), show}})
}

func anyInSlurm(machines []machine) bool {
	return slices.ContainsFunc(machines, func(m machine) bool { return m.Slurm.Object != nil })
}

func labels(meanings []words.Meaning) (joined string) {
	for _, meaning := range meanings {
		joined += meaning.Label + " "
	}
	return joined
}

func (a *artist) sideCell(meanings []words.Meaning, source state.Kind) (c cell) {
	for _, meaning := range meanings {
		c.Badges = append(c.Badges, a.dated(badgeOf(meaning), source))
	}
	if len(meanings) == 0 {
		c.Aside = "not there"
	}
	return c
}

func (a *artist) workCell(m machine) (c cell) {
	s := a.scopeOfMachine(m.Machine)
	add := func(kind state.Kind, tally history.Tally) {
		if count := tally.Total(); count > 0 {
			c.Links = append(c.Links, link{Text: counted(count, string(kind)), Href: address{list: listOf(kind), subject: subjectOf(m.Ref), show: string(history.OnlyPresent)}.String()})
		}
	}
	s.jobs.Presence, s.pods.Presence, s.volumes.Presence = history.OnlyPresent, history.OnlyPresent, history.OnlyPresent
	s.jobs.During = history.Still()
	add(state.KindJob, history.Count[*state.Job](a.view, s.jobs))
	add(state.KindPod, history.Count[*state.Pod](a.view, s.pods))
	add(state.KindVolume, history.Count[*state.Volume](a.view, s.volumes))
	return c
}
