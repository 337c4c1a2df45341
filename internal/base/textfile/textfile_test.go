package textfile

import (
	"strings"
	"testing"
)

func TestNormalize(t *testing.T) {
	for name, input := range map[string]string{
		"clean":           "a:é\nb\n",
		"BOM and CRLF":    "\xEF\xBB\xBFa:é\r\nb\r\n",
		"CR":              "a:é\rb\r",
		"converted twice": "\uFEFF\uFEFFa:é\r\r\nb\r\r\n",
		"UTF-16LE":        "\xFF\xFEa\x00:\x00\xE9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE":        "\xFE\xFF\x00a\x00:\x00\xE9\x00\n\x00b\x00\n",
	} {
		if got, err := Normalize([]byte(input)); err != nil || string(got) != "a:é\nb\n" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for input, want := range map[string]string{
		"a\ncaf\xE9\n":    "line 2 is not UTF-8",
		"\x7FELF\x02\x00": "line 1 is not UTF-8",
		"a\x00:\x00":      "line 1 is not UTF-8",
	} {
		if _, err := Normalize([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", input, err, want)
		}
	}
}

func TestReadNamesTheCause(t *testing.T) {
	for path, want := range map[string]string{
		"/dev/zero":  "/dev/zero is larger than the limit of 1 MiB",
		"/":          "cannot read /: is a directory",
		"./missing!": "cannot read ./missing!: no such file",
	} {
		if _, err := Read(path, MiB); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	if got, err := ReadFrom(strings.NewReader("1234"), "input", 4); err != nil || string(got) != "1234" {
		t.Errorf("text of exactly the limit: got %q, %v", got, err)
	}
}
