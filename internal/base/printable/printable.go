// Package printable keeps text from a cluster, a registry or a file from steering the terminal that shows it.
package printable

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Steers reports whether a character can move the cursor, begin a command or turn the text around.
func Steers(char rune) bool { return unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char) }

// Lines spells out such characters, but keeps line ends and tabs.
func Lines(text string) string {
	var out strings.Builder
	for _, char := range text {
		if Steers(char) && char != '\n' && char != '\t' {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		} else {
			out.WriteRune(char)
		}
	}
	return out.String()
}

// JSON escapes those that JSON allows bare, and the two non-characters that a YAML reader would refuse.
func JSON(encoded []byte) []byte {
	unsafe := func(char rune) bool { return char >= 0x7f && (Steers(char) || char == 0xfffe || char == 0xffff) }
	if !bytes.ContainsFunc(encoded, unsafe) {
		return encoded
	}
	var safe []byte
	for _, char := range string(encoded) {
		if unsafe(char) {
			safe = fmt.Appendf(safe, `\u%04x`, char)
		} else {
			safe = utf8.AppendRune(safe, char)
		}
	}
	return safe
}
