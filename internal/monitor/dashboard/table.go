package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// pageRows is the length of a list's page, and previewRows of a list within another page.
	pageRows    = 50
	previewRows = 8
	// cellLinks is the most links in a cell, before one that leads to the rest.
	cellLinks = 3
)

// link is plain text if it has no Href.
type link struct {
	Text, Href string
	Current    bool
}

// cell is a table's cell or a subject's fact. Its parts are shown in this order.
type cell struct {
	Badges []badge
	Links  []link
	Text   string
	Time   time.Time
	Aside  string
	// Next is a next step.
	Next string
}

type row struct {
	// ID lets a refresh tell which row is which.
	ID    string
	Cells []cell
}

type column struct {
	Title string
	// sort is its name in an address, if the list can be sorted by it.
	sort string
	Wide bool
	// Href sorts by it, and Sorted is the value of aria-sort.
	Href, Sorted string
}

// table is one page of a list.
type table struct {
	ID, Title string
	Columns   []column
	Rows      []row
	Total     int
	// Empty stands in place of no rows.
	Empty string
	// All leads from a preview to the whole list. Only a whole list has Controls, Range and Pager.
	All      link
	Controls *controls
	Range    string
	Pager    []link
}

func (t *table) dropColumn(title string) {
	index := slices.IndexFunc(t.Columns, func(c column) bool { return c.Title == title })
	t.Columns = slices.Delete(t.Columns, index, index+1)
	for row := range t.Rows {
		t.Rows[row].Cells = slices.Delete(t.Rows[row].Cells, index, index+1)
	}
}

// controls is the form that searches and filters a list.
type controls struct {
	Hidden []parameter
	Search string
	// OwnerTitle names the field for a user or namespace, if the list has one.
	OwnerTitle, Owner string
	Choices           []choice
	Clear             string
}

type choice struct {
	Name, Title string
	Options     []option
}

type option struct {
	Value, Text string
	Selected    bool
}

// newChoice keeps the chosen value on offer even if nothing has it any more.
func newChoice(name, title, chosen string, options ...option) choice {
	options = slices.Insert(options, 0, option{Text: "all"})
	if !slices.ContainsFunc(options, func(o option) bool { return o.Value == chosen }) {
		options = append(options, option{Value: chosen, Text: chosen + " (0)"})
	}
	for index := range options {
		options[index].Selected = options[index].Value == chosen
	}
	return choice{name, title, options}
}

func countedOptions(counts map[string]int) (options []option) {
	for value, count := range counts {
		if value != "" {
			options = append(options, option{Value: value, Text: value + " (" + number(count) + ")"})
		}
	}
	slices.SortFunc(options, func(a, b option) int { return cmp.Compare(a.Value, b.Value) })
	return options
}

// listing is a request for one page of a list, or for a preview of it.
type listing struct {
	address
	preview bool
}

func (l listing) rowsPerPage() int {
	// A change is shown with the whole of its message, and a problem with its next step.
	if l.list == changeList || l.list == problemList {
		return pageRows / 2
	}
	return pageRows
}

// order gives the column to sort by. The default applies if the address names none.
func (l listing) order(columns []column, byDefault string) (name string, descending bool) {
	name, descending = strings.CutPrefix(l.sort, "-")
	if name == "" || !slices.ContainsFunc(columns, func(c column) bool { return c.sort == name }) {
		return strings.CutPrefix(byDefault, "-")
	}
	return name, descending
}

// cut gives the rows of the page. One beyond the end is the last, since a list can shrink while it is read.
func (l listing) cut(total int) (offset, length int) {
	if l.preview {
		return 0, min(total, previewRows)
	}
	offset = (min(max(l.page, 1), l.pagesOf(total)) - 1) * l.rowsPerPage()
	return offset, min(total-offset, l.rowsPerPage())
}

func (l listing) pagesOf(total int) int { return max(1, (total+l.rowsPerPage()-1)/l.rowsPerPage()) }

// sortAndCut does for a list in memory what the history does for the others. Equal items keep their order.
func sortAndCut[T any](l listing, items []T, descending bool, compare func(a, b T) int) []T {
	slices.SortStableFunc(items, func(a, b T) int {
		if descending {
			return compare(b, a)
		}
		return compare(a, b)
	})
	offset, length := l.cut(len(items))
	return items[offset : offset+length]
}

// frame gives a table its links to other orders and pages.
func (l listing) frame(t *table, byDefault string, form controls) *table {
	if l.filters() {
		t.Empty = "Nothing matches."
	} else if l.subject.id != "" || l.problem != "" {
		t.Empty = "The history has none."
	}
	if l.preview {
		if t.Total > len(t.Rows) || l.list == problemList {
			t.All = link{Text: "All " + number(t.Total), Href: l.String()}
		}
		return t
	}
	sorted, descending := l.order(t.Columns, byDefault)
	for index := range t.Columns {
		c, target := &t.Columns[index], l.address
		if target.sort, target.page = c.sort, 0; c.sort == "" {
			continue
		}
		switch {
		case c.sort != sorted:
		case descending:
			c.Sorted = "descending"
		default:
			c.Sorted, target.sort = "ascending", "-"+c.sort
		}
		c.Href = target.String()
	}
	bare := address{list: l.list, subject: l.subject, problem: l.problem, sort: l.sort, window: l.window}
	form.Hidden, form.Search, form.Owner = bare.parameters(), l.search, l.owner
	if l.filters() {
		form.Clear = bare.String()
	}
	t.Controls = &form
	if offset, length := l.cut(t.Total); length > 0 {
		t.Range = fmt.Sprintf("%s–%s of %s", number(offset+1), number(offset+length), number(t.Total))
		t.Pager = l.pager(offset/l.rowsPerPage()+1, l.pagesOf(t.Total))
	}
	return t
}

func (l listing) pager(current, last int) (links []link) {
	for _, step := range []struct {
		text string
		page int
	}{{"First", 1}, {"Previous", current - 1}, {"Next", current + 1}, {"Last", last}} {
		if target := l.address; step.page >= 1 && step.page <= last && step.page != current {
			target.page = step.page
			links = append(links, link{Text: step.text, Href: target.String()})
		}
	}
	return links
}

// someOf links to the first few of so many objects, and to the list that has the rest.
func someOf(first []state.Ref, total int, all address) (links []link) {
	if total > cellLinks {
		first = first[:cellLinks-1]
	}
	for _, ref := range first {
		links = append(links, link{Text: clipped(ref.Name), Href: linkTo(ref).Href})
	}
	if total > cellLinks {
		links = append(links, link{Text: number(total-len(first)) + " more", Href: all.String()})
	}
	return links
}
