package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

func request(t *testing.T, story *fixture.Story, method, target string) *httptest.ResponseRecorder {
	t.Helper()
	handler := newHandler(From(story.Reader()), "TOKEN")
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(method, target, nil))
	return response
}

func TestOnlyReadingWithTheTokenWorks(t *testing.T) {
	story := fixture.New(t)
	for line, want := range map[string]int{
		"GET /TOKEN/": http.StatusOK, "GET /TOKEN/style.css": http.StatusOK, "GET /TOKEN/?window=x&job=y": http.StatusOK,
		"GET /": http.StatusForbidden, "GET /TOKE/": http.StatusForbidden, "GET /other/style.css": http.StatusForbidden,
		"GET /TOKEN/page.html": http.StatusNotFound, "POST /TOKEN/": http.StatusMethodNotAllowed,
	} {
		method, target, _ := strings.Cut(line, " ")
		if got := request(t, story, method, target); got.Code != want {
			t.Errorf("%s gave %d, want %d: %s", line, got.Code, want, got.Body)
		}
	}
}

func TestPage(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	story := fixture.New(t)
	job, pod, draining := fixture.Job(slurm.Running, 0), fixture.FailedPod("a", 30, 1, markup), fixture.SlurmNode("1", slurm.Draining, 20)
	job.Name, pod.Claims, draining.Reason = markup, []string{"data"}, markup
	cordoned := fixture.Node("3", "True", 0)
	cordoned.Cordoned = true
	story.See(30, job, pod, draining, fixture.Node("1", "True", 0), fixture.Node("2", "Unknown", 20), cordoned,
		fixture.SlurmNode("2", slurm.Idle, 0), fixture.SlurmNode("3", slurm.Drained, 20), fixture.SlurmNode("4", slurm.Idle, 0),
		&state.Volume{UID: "v", Namespace: "ml", Name: "data", Phase: "Bound", Class: markup})
	story.Add(history.Watching{At: fixture.At(0), Connected: true}, history.Watching{At: fixture.At(60), Connected: true})
	html := request(t, story, "GET", "/TOKEN/?job=7").Body.String()
	for _, want := range []string{
		"Disagreements <b>2</b>", "Slurm still sends jobs to a node that is not ready", "Kubernetes still sends pods",
		`badge warning">draining`, `badge drained">drained`, "7 <small>not safe to remove yet", "not in Kubernetes",
		"job 7 is running, but its container main exited with code 1", "ml/data", "No monitor has been watching for",
		`<svg x="33.33%" width="66.67%" y="2" height="16" class="bad"><title>Lost`,
	} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(html, "<script") {
		t.Error("text from the cluster became markup")
	}
}
