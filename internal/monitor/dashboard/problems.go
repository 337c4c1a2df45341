package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/monitor/state"
)

func (a *artist) problemTable(l listing, s *survey) *table {
	t := &table{ID: "problems", Title: "What is wrong now", Columns: []column{
		{Title: "Severity", sort: "severity"}, {Title: "Problem", Wide: true}, {Title: "Hurts", sort: "size"}, {Title: "Since", sort: "time"},
	}}
	if t.Empty = "Nothing is wrong, and nothing has failed in the last " + l.chosenWindow().words + "."; len(a.silences) > 0 {
		t.Empty = "Nothing was wrong when the sources were last heard."
	}
	counts := map[string]int{}
	problems := slices.DeleteFunc(slices.Clone(s.problems), func(p *problem) bool {
		if !slices.ContainsFunc(p.patients(), func(p *patient) bool { return l.matches(p.Summary, p.owner, string(p.Cause)) }) {
			return true
		}
		counts[p.severity.badge().Text]++
		return l.status != "" && l.status != p.severity.badge().Text
	})
	const byDefault = "-severity"
	order, descending := l.order(t.Columns, byDefault)
	t.Total = len(problems)
	for _, p := range sortAndCut(l, problems, descending, func(x, y *problem) int {
		switch order {
		case "size":
			return cmp.Compare(x.size(), y.size())
		case "time":
			return x.since.Compare(y.since)
		}
		return compareSeverity(x, y)
	}) {
		level, since := p.severity.badge(), cell{Time: p.since}
		if first := p.members[0]; first.Subject.Kind == state.KindNode {
			level = a.dated(level, state.KindSlurmNode, state.KindNode)
		} else if !first.over {
			level = a.dated(level, first.Subject.Kind)
		}
		if !p.since.IsZero() {
			since.Aside = state.Duration(a.view.Now().Sub(p.since)) + " ago"
		}
		t.Rows = append(t.Rows, row{p.id, []cell{{Badges: []badge{level}}, p.what(l.window), p.whom(l.window), since}})
	}
	return l.frame(t, byDefault, controls{Choices: []choice{newChoice("status", "Severity", l.status, countedOptions(counts)...)}})
}

func (p *problem) list(kind state.Kind, count int, window string) link {
	return link{Text: counted(count, string(kind)), Href: address{list: listOf(kind), problem: p.id, window: window}.String()}
}

// what tells of a group through its first member.
func (p *problem) what(window string) cell {
	example := p.members[0]
	kind := example.Subject.Kind
	c := cell{Links: []link{{Text: string(kind) + " " + nameOf(example.ref), Href: linkTo(example.ref).Href}}, Text: clipped(predicate(example.Verdict)) + ".", Next: example.Next}
	if len(p.members) > 1 {
		c.Links, c.Text = []link{p.list(kind, len(p.members), window)}, "like "+nameOf(example.ref)+", which "+c.Text
	}
	return c
}

// whom counts the jobs, pods and volumes, and names their users and namespaces, those with the most first.
func (p *problem) whom(window string) (c cell) {
	counts, users, namespaces := map[state.Kind]int{}, map[string]int{}, map[string]int{}
	for _, patient := range p.patients() {
		if counts[patient.ref.Kind]++; patient.ref.Kind == state.KindJob {
			users[patient.owner]++
		} else if patient.owner != "" {
			namespaces[patient.owner]++
		}
	}
	for _, kind := range []state.Kind{state.KindJob, state.KindPod, state.KindVolume} {
		if counts[kind] > 0 {
			c.Links = append(c.Links, p.list(kind, counts[kind], window))
		}
	}
	owners := slices.DeleteFunc([]string{mostHurt("user", users), mostHurt("namespace", namespaces)}, func(text string) bool { return text == "" })
	c.Aside = clipped(cmp.Or(strings.Join(owners, "; "), "none known"))
	return c
}

func mostHurt(noun string, counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(cmp.Compare(counts[y], counts[x]), cmp.Compare(x, y)) })
	if len(names) > cellLinks {
		return state.Named(noun, names[:cellLinks]) + " and " + number(len(names)-cellLinks) + " more"
	}
	return state.Named(noun, names)
}
