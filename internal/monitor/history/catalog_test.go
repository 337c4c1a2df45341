package history_test

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/state"
)

// withOtherCatalog stands for a history whose catalog another release made. That one lists nothing.
func withOtherCatalog(t *testing.T) *fixture.Story {
	story := fixture.New(t)
	story.See(10, fixture.Pod("a"), fixture.Pod("b"))
	spoilCatalog(t, story)
	return story
}

// readBothWays reads a story with the catalog of its file, and then with one in memory.
func readBothWays(t *testing.T, story *fixture.Story, look func(*history.View)) {
	story.Read(look)
	spoilCatalog(t, story)
	story.Read(look)
	story.Reopen("")
}

func spoilCatalog(t *testing.T, story *fixture.Story) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: story.Path}).String())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var version string
	if err := db.QueryRow(`SELECT name FROM sqlite_schema WHERE name GLOB 'catalog_version_*'`).Scan(&version); err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec(`DELETE FROM catalog; ALTER TABLE ` + version + ` RENAME TO catalog_version_other; PRAGMA wal_checkpoint(truncate)`); err != nil {
		t.Fatal(err)
	}
}

func expectBothPods(t *testing.T, reader *history.Reader) {
	t.Helper()
	// A Reader's second View uses the connection of its first.
	for range 2 {
		err := reader.Read(t.Context(), func(view *history.View) {
			expectFound[*state.Pod](t, view, history.Selection{}, "a b")
			expectFound[*state.Pod](t, view, history.Selection{Tie: history.PodsOn("worker-1")}, "a b")
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnotherReleasesCatalogIsNotTrusted(t *testing.T) {
	story := withOtherCatalog(t)
	reader := story.Reader()
	expectBothPods(t, reader)
	story.Reopen("")
	expectBothPods(t, reader)
}

// A crash leaves the file with any part of the log.
func TestIndexingSurvivesACrash(t *testing.T) {
	story := withOtherCatalog(t)
	reader := story.Reader()
	expectBothPods(t, reader)
	before, err := os.ReadFile(story.Path)
	if err != nil {
		t.Fatal(err)
	}
	story.Reopen("")
	log, err := os.ReadFile(story.Path + "-wal")
	if err != nil || !strings.Contains(string(log), "catalog_on_insert") {
		t.Fatalf("the log lacks the indexing: %v", err)
	}
	for tenths := range 11 {
		crashed := filepath.Join(t.TempDir(), "history.db")
		for name, content := range map[string][]byte{crashed: before, crashed + "-wal": log[:len(log)*tenths/10]} {
			if err := os.WriteFile(name, content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		reader, err := history.OpenReader(t.Context(), crashed)
		if err != nil {
			t.Fatal(err)
		}
		expectBothPods(t, reader)
		writer, err := history.OpenWriter(t.Context(), crashed, history.Origin{Cluster: "lab"})
		if err != nil {
			t.Fatal(err)
		}
		expectBothPods(t, reader)
		writer.Close()
		reader.Close()
	}
}
