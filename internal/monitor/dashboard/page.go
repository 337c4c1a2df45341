package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

const (
	// maxRows is the longest table. What needs attention is sorted to the top.
	maxRows = 100
	// maxGone is the most jobs or pods from the past that are read.
	maxGone = 5000
)

// tone is a CSS class that says how to feel about something.
type tone string

const (
	good    tone = "good"
	busy    tone = "busy"
	quiet   tone = "quiet"
	warning tone = "warning"
	drained tone = "drained"
	bad     tone = "bad"
)

// badge is a state's name with its tone.
type badge struct {
	Text string
	Tone tone
}

// section is a table, cut off at maxRows.
type section[T any] struct {
	Rows  []T
	Total int
}

func cut[T any](rows []T) section[T] { return section[T]{rows[:min(len(rows), maxRows)], len(rows)} }

// window is a choice of how far back the page looks.
type window struct {
	Name string
	span time.Duration
}

func windows() []window {
	return []window{{"15m", 15 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", 24 * time.Hour}, {"7d", 7 * 24 * time.Hour}}
}

// page is all that the template shows.
type page struct {
	Cluster string
	AsOf    time.Time
	// Stale says for how long nobody has been watching, or is empty.
	Stale   string
	Window  string
	Windows []window

	// Answer or Unanswered is set when the address asks why.
	Answer     *why.Answer
	Unanswered string

	Pods, Disagreements int
	Nodes               section[nodeRow]
	Jobs                section[jobRow]
	Volumes             section[volumeRow]
	Timeline            timeline
}

func newPage(view *history.View, query url.Values, now time.Time) page {
	p := page{Cluster: view.Cluster(), Windows: windows(), AsOf: now}
	chosen := p.Windows[1]
	if index := slices.IndexFunc(p.Windows, func(w window) bool { return w.Name == query.Get("window") }); index >= 0 {
		chosen = p.Windows[index]
	}
	p.Window = chosen.Name
	coverage := view.Coverage()
	span := history.Span{Since: now.Add(-chosen.span), Until: now}
	if len(coverage) > 0 {
		if last := coverage[len(coverage)-1].Until; now.Sub(last) > time.Minute {
			p.AsOf, p.Stale = last.In(now.Location()), state.Duration(now.Sub(last))
		}
		span = history.Span{Since: p.AsOf.Add(-min(chosen.span, max(time.Minute, p.AsOf.Sub(coverage[0].Since)))), Until: p.AsOf}
	}
	p.ask(view, query)

	pods, jobs := history.Present[*state.Pod](view), history.Present[*state.Job](view)
	nodes := nodeRows(view, pods, jobs)
	p.Pods, p.Nodes, p.Volumes = len(pods), cut(nodes), cut(volumeRows(view, pods))
	for _, node := range nodes {
		if node.Disagreement != "" {
			p.Disagreements++
		}
	}
	p.Jobs = jobSection(view,
		append(jobs, history.GoneSince[*state.Job](view, span.Since, maxGone)...),
		append(pods, history.GoneSince[*state.Pod](view, span.Since, maxGone)...))
	p.Timeline = newTimeline(view, span, coverage, p.Nodes.Rows, p.Jobs.Rows)
	return p
}

func (p *page) ask(view *history.View, query url.Values) {
	for _, kind := range why.Kinds {
		if id := query.Get(string(kind)); id != "" {
			var err error
			if p.Answer, err = why.Explain(view, kind, id); err != nil {
				p.Unanswered = err.Error()
			}
			return
		}
	}
}

type volumeRow struct {
	*state.Volume
	Status badge
	UsedBy string
}

func volumeRows(view *history.View, pods []history.Record[*state.Pod]) (rows []volumeRow) {
	users := map[[2]string][]string{}
	for _, pod := range pods {
		for _, claim := range pod.Object.Claims {
			key := [2]string{pod.Object.Namespace, claim}
			users[key] = append(users[key], pod.Object.Name)
		}
	}
	for _, record := range history.Present[*state.Volume](view) {
		volume := record.Object
		row := volumeRow{volume, badge{string(volume.Phase), warning}, state.List(users[[2]string{volume.Namespace, volume.Name}])}
		switch volume.Phase {
		case corev1.ClaimBound:
			row.Status.Tone = good
		case corev1.ClaimLost:
			row.Status.Tone = bad
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b volumeRow) int {
		return cmp.Or(byUrgency(a.Status.Tone, b.Status.Tone), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func byUrgency(a, b tone) int { return cmp.Compare(b.urgency(), a.urgency()) }

func (t tone) urgency() int { return slices.Index([]tone{drained, warning, bad}, t) }
