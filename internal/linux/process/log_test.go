package process

import (
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/disk"
)

func TestPiecesAreWholeLines(t *testing.T) {
	const limit = 100
	record, offset := Record{LogFile: t.TempDir() + "/log"}, int64(0)
	for _, step := range []struct{ name, log, want string }{
		{"a line being written", "one\ntw", "one\n"},
		{"its end", "one\ntwo\n", "two\n"},
		{"nothing new", "one\ntwo\n", ""},
		{"after a rotation", "new\n", "new\n"},
		{"too much", "new\n" + strings.Repeat("x", limit) + "\nlast\n", "last\n"},
	} {
		if err := disk.WriteFile(record.LogFile, []byte(step.log), 0o600); err != nil {
			t.Fatal(err)
		}
		piece, err := record.ReadLog(offset, limit)
		if offset = piece.Next; err != nil || string(piece.Text) != step.want {
			t.Errorf("%s: got %.40q, %v", step.name, piece.Text, err)
		}
	}
}
