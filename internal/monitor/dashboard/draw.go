package dashboard

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/url"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/why"
)

//go:embed templates
var templates embed.FS

// Request asks for a page.
type Request struct {
	Query url.Values `json:"query"`
	// Zone and Offset, in seconds east of UTC, are those of the reader's clock.
	Zone   string `json:"zone"`
	Offset int    `json:"offset"`
}

// Pages draws a page.
type Pages func(context.Context, Request) (html []byte, err error)

// From draws them from a history on this computer.
func From(reader *history.Reader) Pages {
	return func(ctx context.Context, request Request) ([]byte, error) {
		zone := time.Local
		if name, offset := time.Now().Zone(); name != request.Zone || offset != request.Offset {
			zone = time.FixedZone(request.Zone, request.Offset)
		}
		layout, err := template.New("page.html").Funcs(template.FuncMap{
			"text": printable.Line,
			// Every second part of a next step is a command.
			"parts": func(text string) []string { return strings.Split(text, "`") },
			"odd":   func(index int) bool { return index%2 == 1 },
			"clock": func(t time.Time) string { return t.In(zone).Format("Jan 2 15:04:05") },
		}).ParseFS(templates, "templates/*.html")
		if err != nil {
			return nil, err
		}
		var content page
		if err := reader.Read(ctx, func(view *history.View) { content = newArtist(view, zone).page(request.Query) }); err != nil {
			return nil, err
		}
		var html bytes.Buffer
		err = layout.Execute(&html, content)
		return html.Bytes(), err
	}
}

// artist makes the parts of one page from one View.
type artist struct {
	view     *history.View
	inquiry  *why.Inquiry
	silences []history.Silence
	coverage []history.Span
	zone     *time.Location
	// asOf is now, or when a monitor that has stopped last watched.
	asOf time.Time
	// machines is read when it is first needed.
	machines []machine
}

func newArtist(view *history.View, zone *time.Location) *artist {
	a := &artist{view: view, inquiry: why.New(view), silences: view.Silences(), coverage: view.Coverage(), zone: zone, asOf: view.Now()}
	if len(a.silences) > 0 && a.silences[0].Failure == history.MonitorStopped && len(a.coverage) > 0 {
		a.asOf = a.coverage[len(a.coverage)-1].Until
	}
	return a
}

// page is all that the template shows. Which parts it has depends on its address.
type page struct {
	Cluster, Title string
	Navigation     []link
	Search, Self   string
	AsOf           time.Time
	Zone           string
	Silences       []string
	// Refusal says what is wrong with the address.
	Refusal string

	Overview *overview
	Profile  *profile
	// Back leads from a list to what it belongs to.
	Back   link
	Tables []*table
}

func (a *artist) page(query url.Values) page {
	at, err := parseAddress(query)
	p := page{
		Cluster: a.view.Cluster(), Self: at.String(), AsOf: a.asOf, Zone: a.asOf.In(a.zone).Format("MST"), Silences: why.DescribeSilences(a.silences),
		Navigation: []link{{Text: "Overview", Href: "./", Current: at == address{window: at.window, page: 1}}},
	}
	for _, list := range []listName{nodeList, jobList, podList, volumeList} {
		p.Navigation = append(p.Navigation, link{Text: capitalized(string(list)), Href: address{list: list}.String(), Current: at.list == list})
	}
	switch {
	case err != nil:
	case at.list != "":
		err = a.addList(&p, at)
	case at.subject.id != "":
		err = a.addProfile(&p, at)
	case at.search != "":
		a.addSearch(&p, at)
	default:
		a.addOverview(&p, at)
	}
	if err != nil {
		p.Title, p.Refusal = "Not found", capitalized(err.Error())+"."
	}
	return p
}
