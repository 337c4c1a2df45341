// These tests would take minutes under the race detector.
//go:build !race

package dashboard

import (
	"os"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/test/stories/tape"
)

func TestEveryLinkLeadsToAPageInWhatRealClustersRecorded(t *testing.T) {
	files, err := filepath.Glob("../../../test/stories/testdata/*.tape")
	if len(files) == 0 {
		t.Fatal("found no tapes", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			recording, err := tape.Parse(string(text))
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(t.TempDir(), "history.db")
			recording.Replay(t, path)
			reader, err := history.OpenReader(t.Context(), path)
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			reader.Now = recording.End
			serve(t, reader).crawl()
		})
	}
}
