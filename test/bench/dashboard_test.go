package bench

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/test/fleet"
	"raftup.dev/raftup/test/harness"
)

const drainedNodes = 110

// monthOfHistory takes over a minute. It leaves the file free for a monitor.
func monthOfHistory(b *testing.B) *fleet.Fleet {
	month := fleet.New(b, fleet.Size{Nodes: monitoredNodes, Drained: drainedNodes, Pods: monitoredPods, Jobs: 200_000})
	harness.Must(b, month.Writer.Close())
	return month
}

// BenchmarkDashboard times whole requests to `raftup dashboard`, and the whole of `raftup why`, start-up included.
// With -v, it logs each page.
func BenchmarkDashboard(b *testing.B) {
	month := monthOfHistory(b)
	info, err := os.Stat(month.Path)
	harness.Must(b, err)
	b.ReportMetric(float64(info.Size()>>20), "history-MiB")
	month.Reopen("")
	dashboard := harness.StartBackground(b, harness.Command("dashboard", "--history", month.Path))
	harness.Eventually(b, "the dashboard's address", func() error { return harness.Contains(dashboard.Printed(), "\n") })

	var largest int
	// slowest takes a query, and a text that its page must have.
	slowest := func(name string, pages map[string]string) {
		var longest time.Duration
		for query, want := range pages {
			month.Beat()
			took := medianOf(func() {
				response, err := http.Get(strings.TrimSpace(dashboard.Printed()) + query)
				harness.Must(b, err)
				defer response.Body.Close()
				page, err := io.ReadAll(response.Body)
				harness.Must(b, err)
				harness.Must(b, harness.Contains(string(page), want))
				largest = max(largest, len(page))
			})
			if longest = max(longest, took); testing.Verbose() {
				b.Log(took.Round(time.Millisecond), query)
			}
		}
		reportSeconds(b, name, longest)
	}
	lost, pod := fleet.Node(fleet.Lost), fleet.Pod(fleet.Lost-drainedNodes)
	slowest("overview", map[string]string{"": lost, "?window=7d": lost, "?list=problems": lost})
	slowest("list", map[string]string{
		"?list=nodes": "of 1,000", "?list=jobs": "of 200,000", "?list=pods": "of 20,000", "?list=volumes": "of 2,0",
		"?list=jobs&page=2000": "99,951–100,000", "?list=jobs&sort=-name&page=4000": "199,951–200,000", "?list=jobs&sort=owner&status=FAILED": "exited with code",
		"?list=jobs&sort=state&owner=user07&show=gone": "user07", "?list=pods&show=trouble": "Unreachable", "?list=jobs&node=" + lost: "Jobs of node",
	})
	slowest("search", map[string]string{
		"?q=nothing-has-this": "No node, job", "?q=1234": "job 1234", "?q=e": "All 2", "?q=finetune+user07+h100": "finetune", "?q=" + lost: "Lost",
		"?list=jobs&q=e+u+s+r&sort=owner&page=2000": "99,951–100,000",
	})
	slowest("subject", map[string]string{"?node=" + lost: "stopped responding", "?job=1": "job 1 ", "?job=195328": "stopped responding", "?list=changes&node=" + lost: "Ready=Unknown"})
	why := func(name, want string, args ...string) {
		reportSeconds(b, name, medianOf(func() { harness.Must(b, harness.Contains(harness.Raftup(args...).OK(b), want)) }))
	}
	why("why-job", lost+" stopped responding", "why", "job", "195328", "--history", month.Path)
	why("why-pod", lost+" stopped responding", "why", "pod", pod, "--history", month.Path)
	why("why-node", "stopped responding", "why", "node", lost, "--history", month.Path)
	why("why-volume", "unreachable", "why", "volume", "data-"+pod, "--history", month.Path)
	why("start-up", "Usage", "why", "--help")

	month.RunWideJob(300_000)
	slowest("wide-job", map[string]string{"?job=300000": "All 890", "?list=jobs&q=300000": "888 more", "?list=nodes&job=300000": "of 890", "?list=pods&job=300000": "of 890"})
	month.MoveSlurmdIntoPods()
	slowest("slurmd-in-pods", map[string]string{"": lost, "?list=nodes": "of 1,000", "?job=300000": "All 890"})
	month.Lose(500, 100)
	slowest("overview-of-100-lost", map[string]string{"": "101 nodes"})
	b.ReportMetric(float64(largest)/1000, "largest-page-KB")
}

func medianOf(work func()) time.Duration {
	var times []time.Duration
	for range runs {
		began := time.Now()
		work()
		times = append(times, time.Since(began))
	}
	return median(times)
}
