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

// steers reports whether a character can move the cursor, begin a command or turn the text around.
func steers(char rune) bool { return unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char) }

// Lines spells out such characters, but keeps line ends and tabs.
func Lines(text string) string {
	return spellOut(text, func(_, char rune) bool { return steers(char) && char != '\n' && char != '\t' })
}

// Line spells out all that cannot be seen, so the text stays on its line.
func Line(text string) string {
	return spellOut(text, func(before, char rune) bool { return !unicode.IsGraphic(char) && !joins(before, char) })
}

// joins reports whether a character is a joiner or non-joiner where Persian, Indic scripts and emoji
// need one. After ASCII it changes nothing that can be seen, and would only make two names look alike.
func joins(before, char rune) bool {
	return unicode.Is(unicode.Join_Control, char) && before > unicode.MaxASCII && unicode.IsGraphic(before) && !unicode.IsSpace(before)
}

// Brief is Line for a program's message, which it reflows and cuts after limit bytes.
func Brief(text string, limit int) string {
	if text = Line(strings.Join(strings.Fields(text), " ")); len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return text
}

func spellOut(text string, unsafe func(before, char rune) bool) string {
	var out strings.Builder
	var before rune
	for _, char := range text {
		if unsafe(before, char) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		} else {
			out.WriteRune(char)
		}
		before = char
	}
	return out.String()
}

// JSON escapes those that JSON allows bare, and the two non-characters that a YAML reader would refuse.
func JSON(encoded []byte) []byte {
	unsafe := func(char rune) bool { return char >= 0x7f && (steers(char) || char == 0xfffe || char == 0xffff) }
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
