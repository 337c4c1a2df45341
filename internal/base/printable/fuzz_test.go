package printable

import (
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

func FuzzLines(f *testing.F) {
	fuzz.Check(f, 300, []string{"error:\n\tcafé", "\x1b]0;title\a"}, func(t *testing.T, input string) {
		text := Lines(input)
		if fuzz.Steers(text) || strings.Count(text, "\n") != strings.Count(input, "\n") || !fuzz.Steers(input) && text != string([]rune(input)) {
			t.Fatalf("got %q", text)
		}
	})
}
