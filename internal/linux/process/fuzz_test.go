package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzLog wants the last whole lines within the limit, and the next piece to go on where they end.
func FuzzLog(f *testing.F) {
	const limit = 32
	path := filepath.Join(f.TempDir(), "log")
	fuzz.Check(f, 500, []string{"one\ntwo\n\nthree", strings.Repeat("a longer line\n", 4)}, func(t *testing.T, log string) {
		read := func(log string, offset, limit int64) Piece {
			if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
				t.Fatal(err)
			}
			piece, err := readLogFile(path, offset, limit)
			if err != nil {
				t.Fatal(err)
			}
			return piece
		}
		piece := read(log, 0, limit)
		if text := string(piece.Text); len(text) > limit || text != "" && !strings.HasSuffix("\n"+log[:piece.Next], "\n"+text) || len(piece.Lines(limit)) != strings.Count(text, "\n") {
			t.Fatalf("got %q up to %d", text, piece.Next)
		}
		if next := read(log+"more\n", piece.Next, WholeLog); string(next.Text) != log[piece.Next:]+"more\n" || strings.Contains(log[piece.Next:], "\n") {
			t.Fatalf("after %d comes %q", piece.Next, next.Text)
		}
	})
}
