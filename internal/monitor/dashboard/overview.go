package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// overviewLanes is the most nodes, and the most jobs, in the overview's timeline.
const overviewLanes = 4

type overview struct {
	Tiles    []tile
	Problems *table
	More     link
	// Failures counts the jobs that failed within the window, by their state.
	Failures     string
	FailureLinks []link
	Windows      []link
	Timeline     *timeline
}

// tile counts what exists of one kind.
type tile struct {
	Count, Noun, Href string
	// AsOf is set if the source is silent.
	AsOf   string
	Badges []badge
}

func (a *artist) addOverview(p *page, at address) {
	within := at.chosenWindow()
	s := a.survey(within)
	o := &overview{Windows: windowLinks(at), Problems: a.problemTable(listing{address{list: problemList, window: at.window}, true}, s)}
	if rest := o.Problems.Total - len(o.Problems.Rows); rest > 0 {
		o.More = link{Text: "And " + counted(rest, "lesser problem"), Href: o.Problems.All.Href}
	}
	o.Tiles = []tile{
		a.nodeTile(), tileOf[*state.Job](a, s, string(slurm.Running), string(slurm.Pending)),
		tileOf[*state.Pod](a, s, string(corev1.PodRunning), string(corev1.PodPending)), tileOf[*state.Volume](a, s, string(corev1.ClaimPending)),
	}
	o.Failures = counted(s.failed.Total(), "job") + " failed in the last " + within.words
	if !anyInSlurm(a.allMachines()) && s.failed.Total() == 0 {
		o.Failures, o.Tiles = "This includes what failed in the last "+within.words, slices.DeleteFunc(o.Tiles, func(t tile) bool { return t.Noun == "jobs" && t.Count == "0" })
	} else if s.ungrouped > 0 {
		o.Failures += ", of which the latest " + number(maxFailures) + " are among the problems"
	}
	if s.morePods {
		o.Failures += ". Only the latest " + number(maxFailures) + " pods that failed are included, and the list of pods has the rest"
	}
	for _, end := range slices.Sorted(maps.Keys(s.failed)) {
		label := strings.ToLower(words.JobState(slurm.JobState(end)).Label)
		o.FailureLinks = append(o.FailureLinks, link{Text: number(s.failed[end]) + " " + label, Href: address{list: jobList, status: end, changed: within.name}.String()})
	}
	o.Timeline = a.overviewTimeline(s, within)
	if p.Title, p.Overview = "Overview", o; len(s.problems) > 0 {
		p.Title = counted(len(s.problems), "problem")
	}
}

func windowLinks(at address) (links []link) {
	for _, w := range windows() {
		target := at
		target.window = w.name
		links = append(links, link{Text: w.name, Href: target.String(), Current: w == at.chosenWindow()})
	}
	return links
}

func (a *artist) newTile(kind state.Kind, total int, all address, sources ...state.Kind) tile {
	count, noun, _ := strings.Cut(counted(total, string(kind)), " ")
	return tile{Count: count, Noun: noun, Href: all.String(), AsOf: a.dated(badge{}, sources...).AsOf}
}

func (a *artist) nodeTile() tile {
	t := a.newTile(state.KindNode, len(a.allMachines()), address{list: nodeList}, state.KindSlurmNode, state.KindNode)
	counts, levels := map[string]int{}, map[string]words.Level{}
	for _, m := range a.allMachines() {
		for _, meaning := range m.states() {
			if meaning.Level != words.Fine || meaning.Label == string(corev1.NodeReady) {
				counts[meaning.Label]++
				levels[meaning.Label] = max(levels[meaning.Label], meaning.Level)
			}
		}
	}
	for _, label := range slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(cmp.Compare(levels[y], levels[x]), cmp.Compare(x, y)) }) {
		t.Badges = append(t.Badges, badge{Text: clipped(label) + " " + number(counts[label]), Tone: toneOf(levels[label]), Href: address{list: nodeList, status: label}.String()})
	}
	return t
}

func tileOf[T state.Object](a *artist, s *survey, statuses ...string) tile {
	var example T
	kind := example.Kind()
	all := address{list: listOf(kind), show: string(history.OnlyPresent)}
	tally := history.Count[T](a.view, history.Selection{Presence: history.OnlyPresent})
	t := a.newTile(kind, tally.Total(), all, kind)
	if troubled := len(s.troubled(kind)); troubled > 0 {
		t.Badges = append(t.Badges, badge{Text: "In trouble " + number(troubled), Tone: bad, Href: address{list: all.list, show: showTrouble}.String()})
	}
	for _, status := range statuses {
		if all.status = status; tally[status] > 0 {
			b := badgeOf(words.Meaning{Label: capitalized(strings.ToLower(status)), Level: words.Notice})
			b.Text, b.Href = b.Text+" "+number(tally[status]), all.String()
			t.Badges = append(t.Badges, b)
		}
	}
	return t
}

// overviewTimeline draws the nodes and jobs of the worst problems.
func (a *artist) overviewTimeline(s *survey, within window) *timeline {
	machines := a.allMachines()
	if len(machines) == 0 {
		return nil
	}
	t := a.newTimeline(a.spanOf(within))
	for _, m := range machines[:min(len(machines), overviewLanes)] {
		t.addMachine(m.Machine)
	}
	drawn := 0
	for _, problem := range s.problems {
		for _, p := range problem.patients() {
			if p.ref.Kind == state.KindJob && drawn < overviewLanes && t.addJob(stored[*state.Job](a, p.ref.Key)) {
				drawn++
			}
		}
	}
	if len(machines) > overviewLanes {
		t.Rest = link{Text: "Each of the " + counted(len(machines), "node") + " has a timeline on its own page.", Href: address{list: nodeList}.String()}
	}
	return t
}
