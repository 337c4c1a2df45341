package chronicle

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/monitor/dashboard"
	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/protocol/historyapi"
)

func TestAConnectedComputerGetsEveryKindOfPage(t *testing.T) {
	story := fixture.New(t)
	story.See(30, fixture.Node("1", "Unknown", 20), fixture.Pod("train"))
	story.Add(history.Watching{At: fixture.At(30), Connected: true})
	mux := http.NewServeMux()
	Handle(mux, story.Path)
	controlPlane := httptest.NewServer(mux)
	defer controlPlane.Close()
	witnesses := historyapi.Witnesses{{Client: controlPlane.Client(), URL: controlPlane.URL}}
	for query, want := range map[string]string{
		"": "stopped responding", "q=trai": "?pod=uid-train", "list=pods&node=worker-1&sort=name": "1–1 of 1", "pod=ml/train": "Unreachable",
		// The reader's clock is an hour ahead of UTC.
		"list=changes&node=worker-1": "Nov 14 23:13:40",
	} {
		values, err := url.ParseQuery(query)
		if err != nil {
			t.Fatal(err)
		}
		page, err := historyapi.Ask(t.Context(), witnesses, historyapi.Page, dashboard.Request{Query: values, Zone: "CET", Offset: 3600})
		if err != nil || !strings.Contains(string(page), want) {
			t.Errorf("?%s gave %v, and lacks %q: %s", query, err, want, page)
		}
	}
}
