// These tests run in one goroutine, and would take minutes under the race detector.
//go:build !race

package dashboard

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fleet"
)

func TestLargeCluster(t *testing.T) {
	reader := fleet.New(t, fleet.Size{Nodes: 500, Drained: 110, Pods: 1600, Jobs: 5300}).Reader()
	lost := fleet.Node(fleet.Lost)

	t.Run("the lost node is first, and counted", func(t *testing.T) {
		overview := serve(t, reader).open("").says("500 nodes", "Lost 1", "Drained 110")
		overview.section("problems").rows()[0].says("Critical", lost+" stopped responding", "2 jobs, 4 pods, 4 volumes", "users user")
		overview.follow("Nodes").rows()[0].says(lost, "Lost", "Slurm still sends jobs to a node that is not ready")
		overview.follow("Lost 1").says("1–1 of 1", lost)
	})
	t.Run("what has one cause is one problem", func(t *testing.T) {
		problems := serve(t, reader).open("?list=problems")
		problems.row("firmware update").says("110 nodes like").follow("110 nodes").says("1–50 of 110")
		problems.row("OOM-killed").says("4 pods like").follow("4 pods").says("1–4 of 4")
		problems.open("?list=problems&q=firmware").says("1–1 of 1")
		problems.open("?list=problems&status=Critical").lacks("firmware")
		problems.open("?list=problems&sort=-size").rows()[0].says("110 nodes")
	})
	t.Run("a lost node and all on it lead to each other", func(t *testing.T) {
		problem := serve(t, reader).open("").section("problems").rows()[0]
		for _, count := range []string{"2 jobs", "4 pods", "4 volumes"} {
			list := problem.follow(count).says("1–" + count[:1] + " of " + count[:1])
			for _, row := range list.rows() {
				row.says(lost + " stopped responding")
			}
			problem.follow("node " + lost).follow(count).says(plain(list.rows()[0].html))
		}
		problem.follow("4 volumes").rows()[0].says("Unreachable").lacks("Bound", "good").follow(lost).says("stopped responding")
	})
	t.Run("states are in words", func(t *testing.T) {
		s := serve(t, reader)
		s.open("?list=nodes&q=" + fleet.Node(fleet.DiskFull)).rows()[0].says("Low on disk", "is low on disk space")
		s.open("?list=nodes&q=" + fleet.SlurmNode(fleet.Maintenance)).rows()[0].says("In maintenance", "is reserved for maintenance")
		s.open("?list=jobs&status=PENDING").row("(QOSMaxJobsPerUserLimit)").says("waits for other jobs to end")
	})
	t.Run("a node that only Slurm still uses is flagged, with its jobs", func(t *testing.T) {
		problem := serve(t, reader).open("?list=problems").row("was deleted from Kubernetes").says(fleet.Node(fleet.Unregistered))
		for _, job := range problem.follow("3 jobs").rows() {
			job.says("In trouble", "deleted")
		}
	})
	t.Run("every job is counted and found", func(t *testing.T) {
		s := serve(t, reader)
		s.open("?list=jobs").says("1–50 of 5,300").follow("Last").says("5,251–5,300 of 5,300").rows()[49].follow("1").says("job 1 ")
		s.open("?q=1").section("exact").follow("job 1").says("Submitted")
	})
	t.Run("the pages of a list hold each row once, in either direction", func(t *testing.T) {
		ids := func(query string) (all []string) {
			for page := serve(t, reader).open(query); ; page = page.follow("Next") {
				for _, id := range regexp.MustCompile(`<tr id="([^"]*)"`).FindAllStringSubmatch(page.html, -1) {
					all = append(all, id[1])
				}
				if !strings.Contains(page.html, "page-Next") {
					return all
				}
			}
		}
		for _, sort := range []string{"name", "state", "owner", "time"} {
			up, down := ids("?list=volumes&sort="+sort), ids("?list=volumes&sort=-"+sort)
			slices.Reverse(down)
			if distinct := len(slices.Compact(slices.Sorted(slices.Values(up)))); distinct != 164 || !slices.Equal(up, down) {
				t.Errorf("by %s, there are %d rows up, of which %d are distinct, and %d down", sort, len(up), distinct, len(down))
			}
		}
	})
	t.Run("each count on the overview leads to as many rows", func(t *testing.T) {
		overview, counts := serve(t, reader).open("?window=24h"), 0
		for _, anchor := range anchors.FindAllStringSubmatch(overview.html, -1) {
			count := regexp.MustCompile(`^([\d,]+) [a-z ]+$|^[A-Z][a-z ]+ ([\d,]+)$`).FindStringSubmatch(plain(anchor[2]))
			if count != nil && strings.Contains(anchor[1], "list=") {
				overview.open(html.UnescapeString(anchor[1])).says(" of " + count[1] + count[2])
				counts++
			}
		}
		if counts < 20 {
			t.Errorf("found only %d counts", counts)
		}
	})
}
