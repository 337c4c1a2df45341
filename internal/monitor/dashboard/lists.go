package dashboard

import (
	"errors"
	"slices"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

// addList makes the page of one whole list.
func (a *artist) addList(p *page, at address) error {
	var within scope
	var of string
	switch {
	case at.list == problemList:
	case at.subject.id != "":
		found, err := a.investigate(at.subject)
		if err != nil {
			return err
		}
		within, of = found.scope, " of "+clipped(found.Subject.String())
		p.Back = link{Text: clipped(found.Subject.String()), Href: address{subject: at.subject}.String()}
	case at.list == changeList:
		return errors.New("changes belong to a job, a pod, a node or a volume: open its page first")
	case at.problem != "":
		problems := a.survey(at.chosenWindow()).problems
		index := slices.IndexFunc(problems, func(p *problem) bool { return p.id == at.problem })
		if index < 0 {
			return errors.New("that problem has passed or changed: see the overview for what is wrong now")
		}
		within, of = problems[index].scope(), " with one problem"
		what := problems[index].what(at.window)
		p.Back = link{Text: what.Links[0].Text + " " + what.Text, Href: what.Links[0].Href}
	}
	t := a.table(listing{address: at}, within)
	t.Title += of
	p.Title, p.Tables = t.Title, []*table{t}
	return nil
}

func (a *artist) table(l listing, within scope) *table {
	switch l.list {
	case jobList:
		return catalogTable(a, l, within.jobs, a.jobSheet())
	case podList:
		return catalogTable(a, l, within.pods, a.podSheet())
	case volumeList:
		return catalogTable(a, l, within.volumes, a.volumeSheet())
	case changeList:
		return a.changeTable(l, within.own)
	case problemList:
		return a.problemTable(l, a.survey(l.chosenWindow()))
	}
	switch {
	case within.nodes != nil:
		return a.nodeTable(l, a.machinesOf(within.nodes))
	case l.search != "" || l.show == string(history.OnlyGone):
		return a.nodeTable(l, slices.Concat(a.allMachines(), a.formerMachines(l.words())))
	}
	return a.nodeTable(l, a.allMachines())
}

// sheet says how a list of one kind looks.
type sheet[T state.Object] struct {
	title, empty            string
	ownerTitle, statusTitle string
	// The columns that sort are named name, state, owner and time.
	columns []column
	cells   func(history.Record[T]) []cell
}

// catalogTable has the history search, filter, sort and cut a list, which may be of any length.
func catalogTable[T state.Object](a *artist, l listing, chosen history.Selection, s sheet[T]) *table {
	var example T
	const byDefault = "-time"
	chosen.Words, chosen.Owner = l.words(), l.owner
	if l.changed != "" {
		chosen.Since = a.asOf.Add(-windowNamed(l.changed).span)
	}
	if l.show == showTrouble {
		troubled := a.survey(l.chosenWindow()).troubled(example.Kind())
		if chosen.Keys != nil {
			troubled = slices.DeleteFunc(troubled, func(key string) bool { return !slices.Contains(chosen.Keys, key) })
		}
		chosen.Keys = keyed(troubled).Keys
	} else {
		chosen.Presence = history.Presence(l.show)
	}
	// Slurm lists a job for a while after it has left a node.
	if chosen.Presence == history.OnlyPresent && example.Kind() == state.KindJob {
		chosen.During = history.Still()
	}
	tally := history.Count[T](a.view, chosen)
	t := &table{ID: string(l.list), Title: s.title, Empty: s.empty, Columns: s.columns, Total: tally.Total()}
	if l.status != "" {
		chosen.Statuses, t.Total = []string{l.status}, tally[l.status]
	}
	name, descending := l.order(s.columns, byDefault)
	chosen.Order = map[string]history.Order{"name": history.ByLabel, "state": history.ByStatus, "owner": history.ByOwner, "time": history.ByMoment}[name]
	chosen.Offset, chosen.Limit = l.cut(t.Total)
	for _, record := range findPage[T](a.view, chosen, descending, t.Total) {
		t.Rows = append(t.Rows, row{record.Object.Ref().Key, s.cells(record)})
	}
	var recently []option
	for _, w := range windows() {
		recently = append(recently, option{Value: w.name, Text: "in the last " + w.words})
	}
	return l.frame(t, byDefault, controls{OwnerTitle: s.ownerTitle, Choices: []choice{
		newChoice("status", s.statusTitle, l.status, countedOptions(tally)...),
		newChoice("show", "Show", l.show, option{Value: showTrouble, Text: "in trouble"},
			option{Value: string(history.OnlyPresent), Text: "existing"}, option{Value: string(history.OnlyGone), Text: "gone"}),
		newChoice("changed", "Changed", l.changed, recently...),
	}})
}

// findPage counts its way to a page from the nearer end of the list.
func findPage[T state.Object](view *history.View, chosen history.Selection, descending bool, total int) []history.Record[T] {
	if chosen.Descending = descending; chosen.Limit == 0 {
		return nil
	} else if chosen.Offset <= total/2 {
		return history.Find[T](view, chosen)
	}
	chosen.Descending, chosen.Offset = !descending, total-chosen.Offset-chosen.Limit
	records := history.Find[T](view, chosen)
	slices.Reverse(records)
	return records
}

func (a *artist) changeTable(l listing, of []state.Ref) *table {
	t := &table{ID: "changes", Title: "Changes", Columns: []column{{Title: "Time", sort: "time"}, {Title: "Of"}, {Title: "Change", Wide: true}}}
	const byDefault = "-time"
	chosen := history.ChangeSelection{Of: of, Words: l.words()}
	tally := a.view.CountChanges(chosen)
	if t.Total = tally.Total(); l.status != "" {
		chosen.Topic, t.Total = state.Topic(l.status), tally[l.status]
	}
	_, chosen.Descending = l.order(t.Columns, byDefault)
	chosen.Offset, chosen.Limit = l.cut(t.Total)
	for _, change := range a.view.FindChanges(chosen) {
		t.Rows = append(t.Rows, changeRow(change, change.Text()))
	}
	return l.frame(t, byDefault, controls{Choices: []choice{newChoice("status", "About", l.status, countedOptions(tally)...)}})
}

func changeRow(change history.Change, text string) row {
	when, of := cell{Time: change.Time}, linkTo(change.Object)
	if of.Text = clipped(change.Object.String()); change.Noticed {
		when.Aside = "or shortly before"
	}
	return row{number(int(change.Sequence)), []cell{when, {Links: []link{of}}, {Text: text}}}
}
