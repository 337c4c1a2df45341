package textfile

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzNormalize wants clean text, and the same text from every way of saving it.
func FuzzNormalize(f *testing.F) {
	fuzz.Check(f, 2000, []string{"a: b\nc: é𝄞\n", "\ufeffa\r\nb\r\r\nc\r", "\xff\xfea\x00\n\x00", "\x00a\x00b"}, func(t *testing.T, input string) {
		text, err := Normalize([]byte(input))
		if err != nil {
			return
		}
		if !utf8.Valid(text) || bytes.ContainsAny(text, "\r\x00") || bytes.HasPrefix(text, []byte("\ufeff")) {
			t.Fatalf("got %q", text)
		}
		windows := strings.ReplaceAll(string(text), "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(string(text))
		for _, saved := range []string{string(text), "\ufeff" + windows, little, big} {
			if again, err := Normalize([]byte(saved)); err != nil || !bytes.Equal(again, text) {
				t.Fatalf("%q gives %q (%v), not %q", saved, again, err, text)
			}
		}
	})
}
