package browser

import (
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/test/harness"
)

// place is all that a refresh must keep.
type place struct {
	Focused, Typed string
	Caret, Top     int
	Open           []string
}

func (p tab) place() place {
	return read[place](p, `({
		Focused: document.activeElement.closest("[id]").id + " " + document.activeElement.nodeName,
		Typed: [...document.querySelectorAll("input[name], select")].map(field => field.value).join("|"),
		Caret: document.activeElement.selectionStart ?? 0,
		Top: Math.round(document.activeElement.getBoundingClientRect().top),
		Open: [...document.querySelectorAll("[open]")].map(section => section.id),
	})`)
}

func (p tab) keepsPlace(during func()) {
	p.t.Helper()
	before := p.place()
	during()
	after := p.place()
	// A page scrolls by whole pixels, and a row's height has a fraction.
	if moved := after.Top - before.Top; moved == 1 || moved == -1 {
		after.Top = before.Top
	}
	if !reflect.DeepEqual(after, before) {
		p.t.Errorf("the reader's place was %+v, and is %+v", before, after)
	}
}

func TestRefresh(t *testing.T) {
	cluster := newFleet(t)
	address, dashboard := serve(t, cluster.Path)
	browser := startBrowser(t)
	submit := func(id string) {
		now := time.Now().UTC()
		cluster.Add(history.Seen{At: now, Object: &state.Job{Job: &slurm.Job{RawID: id, ID: id, State: slurm.Pending, User: "user01", Submitted: now}}})
	}

	t.Run("comes by itself, and keeps the focus and an open section where they are", func(t *testing.T) {
		page := openTab(t, browser, address)
		cluster.Beat()
		page.open("")
		page.do(chromedp.SendKeys(chromedp.CSS("#search input"), "half a nam"), chromedp.Click(chromedp.CSS("#lane-node-worker-0437 summary")))
		if !read[bool](page, `scrollY > 0 && document.querySelector("[open]") !== null`) {
			t.Fatal("the page has not scrolled, or the lane is not open")
		}
		page.keepsPlace(func() {
			// A banner and another lane come in above it.
			cluster.Lose(400, 1)
			cluster.Beat(state.KindJob, state.KindSlurmNode)
			page.await("main", "Slurm has been silent since")
		})
		page.shows(firstRow, "2 nodes like worker-0400")
	})

	t.Run("does not disturb typing", func(t *testing.T) {
		page := openTab(t, browser, address)
		page.open("?list=jobs")
		page.do(chromedp.SendKeys(chromedp.CSS("[name=status]"), "RUN"), chromedp.SendKeys(chromedp.CSS(".controls [name=q]"), "fine"+kb.ArrowLeft))
		page.keepsPlace(func() {
			submit("5001")
			page.comeBack()
			page.await(firstRow, "5001")
		})
		page.do(chromedp.Focus(chromedp.CSS("tbody tr:nth-child(5) a")))
		page.keepsPlace(func() {
			submit("5002")
			page.comeBack()
			page.await(".pager", "4,002")
		})
	})

	t.Run("keeps the row that is being read in its place", func(t *testing.T) {
		page := openTab(t, browser, address)
		page.open("?list=jobs")
		// Safari does not hold on to what is in sight by itself.
		read[string](page, `document.documentElement.style.overflowAnchor = "none"`)
		page.do(chromedp.Focus(chromedp.CSS("tbody tr:nth-child(30) a")))
		page.keepsPlace(func() {
			submit("5003")
			page.comeBack()
			page.await(".pager", "4,003")
		})
	})

	t.Run("can be paused, and says when it fails", func(t *testing.T) {
		page := openTab(t, browser, address)
		page.open("?list=jobs")
		page.do(chromedp.Click(chromedp.CSS("#paused")))
		submit("5004")
		if read[bool](page, `(() => {
			const real = fetch; let asked = false;
			fetch = (...args) => { asked = true; return real(...args) };
			document.dispatchEvent(new Event("visibilitychange"));
			return asked;
		})()`) || strings.Contains(page.text(".pager"), "4,004") {
			t.Error("a paused page refreshed")
		}
		page.do(chromedp.Click(chromedp.CSS("#paused")))
		page.await(".pager", "4,004")

		harness.Must(t, dashboard.Stop(syscall.SIGTERM))
		page.comeBack()
		page.await("body", "This page is out of date")
	})
}
