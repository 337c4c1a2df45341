package nodelog

import (
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
)

func TestPiecesAreWholeLines(t *testing.T) {
	root, offset := nodefs.Root(t.TempDir()), int64(0)
	for _, step := range []struct{ name, log, want string }{
		{"a line being written", "one\ntw", "one\n"},
		{"its end", "one\ntwo\n", "two\n"},
		{"nothing new", "one\ntwo\n", ""},
		{"after a rotation", "new\n", "new\n"},
		{"too much", "new\n" + strings.Repeat("x", MaxPiece) + "\nlast\n", "last\n"},
	} {
		if err := disk.WriteFile(root.Program(nodefs.Kubelet).LogFile, []byte(step.log), 0o600); err != nil {
			t.Fatal(err)
		}
		piece, err := Serve(root, Request{Program: nodefs.Kubelet, Offset: offset})
		if offset = piece.Next; err != nil || string(piece.Text) != step.want {
			t.Errorf("%s: got %.40q, %v", step.name, piece.Text, err)
		}
	}
	if _, err := Serve(root, Request{Program: "../auth"}); err == nil {
		t.Error("it reads another program's log")
	}
}
