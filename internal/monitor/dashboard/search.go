package dashboard

import (
	"slices"

	"raftup.dev/raftup/internal/monitor/why"
)

// addSearch looks in every list, and puts first whatever has exactly this name or id.
func (a *artist) addSearch(p *page, at address) {
	exact := &table{ID: "exact", Title: "Of this very name", Columns: []column{{Title: "Name"}, {Title: "State", Wide: true}}}
	for _, kind := range why.Kinds {
		if answer, err := a.inquiry.Explain(kind, at.search); err == nil {
			name := link{Text: clipped(answer.Subject.String()), Href: address{subject: subject{kind, at.search}}.String()}
			exact.Rows = append(exact.Rows, row{string(kind), []cell{{Links: []link{name}}, {Text: clipped(predicate(answer.Verdict))}}})
		}
	}
	p.Title, p.Search, p.Tables = "Search for "+clipped(at.search), at.search, []*table{exact}
	for _, list := range []listName{nodeList, jobList, podList, volumeList} {
		p.Tables = append(p.Tables, a.table(listing{address{list: list, search: at.search}, true}, scope{}))
	}
	if p.Tables = withoutEmpty(p.Tables); len(p.Tables) == 0 {
		p.Tables = []*table{{ID: "exact", Title: p.Title, Empty: "No node, job, pod or volume in the history matches. A search looks at names, ids, users, namespaces, partitions and storage classes."}}
	}
}

func withoutEmpty(tables []*table) []*table {
	return slices.DeleteFunc(tables, func(t *table) bool { return len(t.Rows) == 0 })
}
