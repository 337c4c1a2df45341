package browser

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/test/fleet"
	"raftup.dev/raftup/test/harness"
)

// addNamed adds a job that failed with its pod on a drained node, and their volume. Each has the text wherever it can.
func addNamed(cluster *fleet.Fleet, id, text string) {
	now := time.Now().UTC().Truncate(time.Second)
	began := now.Add(-time.Minute)
	for _, object := range []state.Object{
		&state.Node{Name: text, SlurmName: text, Created: began, Conditions: []state.Condition{{Type: text, Status: "True", Message: text, Since: began}}},
		&state.SlurmNode{Node: &slurm.Node{Name: text, State: slurm.Down, Flags: []string{"down"}, Partitions: []string{text}, Reason: text, ReasonUser: text, ReasonTime: now}},
		&state.Job{Job: &slurm.Job{RawID: id, ID: id, Name: text, User: text, Partition: text, State: slurm.Failed, Reason: text, ExitCode: 1, Nodes: []string{text}, Submitted: began, Started: began, Ended: now}},
		&state.Volume{UID: "volume-" + id, Namespace: text, Name: text, Phase: "Pending", Class: text, Size: "1Gi", Node: text},
		&state.Pod{UID: "pod-" + id, Namespace: text, Name: text, Node: text, JobID: id, Phase: "Failed", Created: began, Claims: []string{text},
			Containers: []state.Container{{Name: text, Exit: &state.Exit{Code: 1, Reason: text, Message: text, Started: began, Finished: now}}}},
	} {
		cluster.Add(history.Seen{At: now, Object: object})
	}
}

func pagesOf(id, text string) []string {
	escaped := url.QueryEscape(text)
	return []string{
		"", "?list=problems", "?list=nodes", "?list=jobs", "?list=pods", "?list=volumes&q=" + escaped, "?q=" + escaped,
		"?job=" + id, "?pod=pod-" + id, "?volume=volume-" + id, "?node=" + escaped, "?list=changes&pod=pod-" + id,
	}
}

// offScreen names the first element that reaches beyond either side, or that has been squeezed too thin to read.
const offScreen = `[...document.querySelectorAll("body *:not(.skip, svg *, option)")].find(element => {
	const box = element.getBoundingClientRect();
	return box.width > 0 && (box.left < 0 || box.right > document.documentElement.clientWidth || element.matches("td") && box.width < 60);
})?.outerHTML.slice(0, 300) ?? ""`

func TestNothingLeavesTheScreen(t *testing.T) {
	cluster, long := newFleet(t), strings.Repeat("W", 200)
	addNamed(cluster, "9001", long)
	cluster.Beat(state.KindJob, state.KindSlurmNode)
	address, _ := serve(t, cluster.Path)
	browser := startBrowser(t)
	for _, width := range []int64{390, 1024} {
		page := openTab(t, browser, address)
		page.do(chromedp.EmulateViewport(width, 800))
		for _, query := range pagesOf("9001", long) {
			page.open(query)
			read[bool](page, `[...document.querySelectorAll("details")].every(lane => lane.open = true)`)
			if element := read[string](page, offScreen); element != "" {
				t.Errorf("at %d px, %.40s has off the screen: %s", width, query, element)
			}
		}
		page.open("?list=jobs&q=9001")
		page.shows("td[data-title=Why]", "failed because", long)
		page.follow("jobs", "User")
		page.shows("th[aria-sort]", "User")
	}
}

func TestTextStaysText(t *testing.T) {
	const (
		hostile = `"'><img/src=x/onerror=alert(1)></title><script>alert(2)</script>{{.}}&amp;` + "\u202e\x1b[0m"
		persian = "می\u200cخواهم👩\u200d🔬"
	)
	cluster := newFleet(t)
	addNamed(cluster, "9001", hostile)
	addNamed(cluster, "9002", persian)
	address, _ := serve(t, cluster.Path)
	page := openTab(t, startBrowser(t), address)
	for _, query := range pagesOf("9001", hostile) {
		page.open(query)
		if read[bool](page, `document.querySelector("img, body script, [onerror]") !== null || /[\u202e\u001b]/.test(document.title + document.body.textContent)`) {
			t.Errorf("on %s, text became markup or can steer", query)
		}
	}
	page.open("?job=9001")
	page.shows("#why", `<script>alert(2)</script>{{.}}&amp;\u202e\x1b[0m`)
	page.load(chromedp.Click(chromedp.CSS("#nodes td a")))
	page.shows("h1", `node "'><img`)

	page.load(chromedp.SetValue(chromedp.CSS("#search input"), persian), chromedp.Click(chromedp.CSS("#search button")))
	for _, list := range []string{"#nodes", "#jobs", "#pods", "#volumes"} {
		page.shows(list+" td", persian)
	}
	harness.Must(t, harness.Contains(harness.Raftup("why", "pod", "pod-9002", "--history", cluster.Path).OK(t), persian))
	if answer := harness.Raftup("why", "pod", "pod-9001", "--history", cluster.Path).OK(t); strings.ContainsAny(answer, "\u202e\x1b") {
		t.Errorf("why can steer the terminal: %q", answer)
	}
}
