package monitor

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/monitor/history"
)

func TestClustersOfOneNameDoNotShareAHistory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	for _, c := range []struct {
		what, host, authority string
		refused               bool
	}{
		{"the first", "https://192.0.2.1:6443", "a", false},
		{"its namesake", "https://192.0.2.2:6443", "b", true},
		{"after a move", "https://192.0.2.3:6443", "a", false},
		{"with a new authority", "https://192.0.2.3:6443", "c", false},
		{"through a tunnel", "https://127.0.0.1:6443", "c", false},
		{"the namesake again", "https://192.0.2.2:6443", "b", true},
	} {
		server, err := ServerOf(&rest.Config{Host: c.host, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(c.authority)}})
		if err != nil {
			t.Fatal(err)
		}
		writer, err := history.OpenWriter(t.Context(), path, history.Origin{Cluster: "kubernetes", Server: server})
		if err == nil {
			err = writer.Close()
		}
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "another cluster named") {
			t.Errorf("%s: %v", c.what, err)
		}
	}
}
