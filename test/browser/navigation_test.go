package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"raftup.dev/raftup/test/fleet"
	"raftup.dev/raftup/test/harness"
)

func newFleet(t *testing.T) *fleet.Fleet {
	return fleet.New(t, fleet.Size{Nodes: 500, Drained: 110, Pods: 1200, Jobs: 4000})
}

const firstRow = "tbody tr"

func TestNavigation(t *testing.T) {
	address, _ := serve(t, newFleet(t).Path)
	browser, lost := startBrowser(t), fleet.Node(fleet.Lost)

	for name, scripts := range map[string]bool{"with scripts": true, "without": false} {
		t.Run("a list keeps its search, filter, order and page in its address, "+name, func(t *testing.T) {
			page := openTab(t, browser, address)
			_, err := chromedp.Call(page.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !scripts})
			harness.Must(t, err)
			page.open("?list=jobs")
			if offered := strings.Contains(page.text("header"), "Pause"); offered != scripts {
				t.Errorf("that a pause is offered is %v", offered)
			}
			page.shows(".pager", "1–50 of 4,000")
			page.do(chromedp.SendKeys(chromedp.CSS(".controls [name=q]"), "sweep H100"), chromedp.SendKeys(chromedp.CSS("[name=status]"), "COMPL"))
			page.load(chromedp.Click(chromedp.CSS(".controls button")))
			page.follow("jobs", "Job")
			page.follow("jobs", "Job")
			top := page.text(firstRow)
			page.follow("jobs", "Next")
			page.shows(".pager", "51–100 of ")
			if got := page.query().Encode(); got != "list=jobs&page=2&q=sweep+H100&sort=-name&status=COMPLETED" {
				t.Errorf("the address has %s", got)
			}
			if !read[bool](page, `[...document.querySelectorAll("tbody tr")].every((row, index, rows) =>
				/sweep[^]*Completed[^]*h100/.test(row.innerText) && (index == 0 || parseInt(row.innerText) < parseInt(rows[index-1].innerText)))`) {
				t.Errorf("the rows are not the chosen ones, in order: %s", page.text("tbody"))
			}

			colleague := openTab(t, browser, address)
			colleague.open("?" + page.query().Encode())
			colleague.shows("tbody", page.text("tbody"))
			colleague.shows("th[aria-sort=descending]", "Job")
			colleague.follow("jobs", "Previous")
			colleague.shows(firstRow, top)
			colleague.follow("jobs", "Clear")
			colleague.shows(".pager", "1–50 of 4,000")
		})
	}

	t.Run("jobs, pods, nodes and volumes lead to each other both ways", func(t *testing.T) {
		page := openTab(t, browser, address)
		page.open("")
		page.shows(firstRow, "Critical", lost)
		page.follow("problems", "node "+lost)
		job := page.text("#jobspresent td a")
		pod := page.text("#jobspresent td[data-title=Pods] a")
		volume := "data-" + pod
		for _, step := range []struct{ section, link, kind, name string }{
			{"jobspresent", job, "job", job}, {"nodes", lost, "node", lost},
			{"podspresent", pod, "pod", pod}, {"why", lost, "node", lost},
			{"volumes", volume, "volume", volume}, {"why", lost, "node", lost},
			{"jobspresent", job, "job", job}, {"pods", pod, "pod", pod}, {"why", job, "job", job},
			{"volumes", volume, "volume", volume}, {"pods", pod, "pod", pod}, {"volumes", volume, "volume", volume}, {"jobs", job, "job", job},
		} {
			page.follow(step.section, step.link)
			page.shows("h1", step.kind+" ", step.name)
			page.shows(".verdict", "stopped responding")
		}
	})

	t.Run("the keyboard alone reaches everything", func(t *testing.T) {
		page := openTab(t, browser, address)
		tabTo := func(selector string) {
			t.Helper()
			for range 200 {
				page.do(chromedp.KeyEvent(kb.Tab))
				if read[bool](page, `getComputedStyle(document.activeElement).outlineStyle == "none"`) {
					t.Fatalf("the focus cannot be seen on %s", read[string](page, `document.activeElement.outerHTML`))
				} else if read[bool](page, `document.activeElement.matches("`+selector+`")`) {
					return
				}
			}
			t.Fatalf("Tab does not reach %s", selector)
		}
		page.open("")
		tabTo(".skip")
		page.do(chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab))
		if !read[bool](page, `document.activeElement.matches("#problems a")`) {
			t.Error("the first link does not skip to the problems")
		}
		page.open("")
		tabTo("#search input")
		page.load(chromedp.KeyEvent("1" + kb.Enter))
		tabTo("#exact a")
		page.load(chromedp.KeyEvent(kb.Enter))
		page.shows("h1", "job 1")

		// Its end is a dot in the drawing.
		end := page.text("#why .badge")
		if strings.Contains(page.text("#lane-job-1"), end) {
			t.Fatal("the lane is open from the start")
		}
		tabTo("#lane-job-1 summary")
		page.do(chromedp.KeyEvent(kb.Enter))
		page.shows("#lane-job-1 ol", "Pending", "Running", end)
	})
}
