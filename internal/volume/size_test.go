package volume

import (
	"testing"

	"raftup.dev/raftup/internal/base/printable"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"10GiB": 10 << 30, "20G": 20e9, "1Gi": 1 << 30, "20GB": 20e9, "1.5 GiB": 3 << 29, "512mib": 512 << 20, " 1000 ": 1000, "0": 0, "1EiB": 1 << 60,
	} {
		if size, err := ParseSize(text); err != nil || size.Value() != want {
			t.Errorf("%q: got %v, %v, want %d", text, size, err, want)
		}
	}
	for _, text := range []string{"", "big", "-1G", "1,5G", "10GiBs", "2EiB", "1e999999999", "1..2G", "G", "99999999999999999999999"} {
		if size, err := ParseSize(text); err == nil {
			t.Errorf("%q was read as %v", text, size)
		}
	}
}

func TestPrintableLeavesNothingThatSteersATerminal(t *testing.T) {
	if got, want := printable.Brief("a\x1b[2J\r\nb\u009b\xffcdefgh", 12), `a\x1b[2J b\u...`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
