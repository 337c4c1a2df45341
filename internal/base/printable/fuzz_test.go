package printable

import (
	"strings"
	"testing"
	"unicode/utf8"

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

func FuzzBrief(f *testing.F) {
	fuzz.Check(f, 500, []string{"mkfs: no room\n", "é\x1b[0m𝄞"}, func(t *testing.T, input string) {
		if text := Brief(input, 20); fuzz.Steers(text) || !utf8.ValidString(text) || len(text) > 20+len("...") {
			t.Fatalf("got %q", text)
		}
	})
}
