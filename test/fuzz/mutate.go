package fuzz

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
)

// troublemakers are pieces that parsers are known to trip over.
var troublemakers = []string{
	"", " ", "\t", "\n", "\r\n", "\x00", "\xff", "\x1b[2J", "\u009b", "\u0085", "\u00a0", "\u202e", "\ufeff", "e\u0301",
	"0", "-1", "+1", "007", "0.5", "1e3", "1e-999999999", "65535", "65536", "4294967296", "9223372036854775807", "18446744073709551616",
	"null", "~", "true", "[]", "{}", `""`, "[", "]", "{", "}", "(", ")", `"`, "'", `\`, ":", ",", "=", "#", "-", "--", ".", "..", "/", "@", "%", "*",
	"&a ", "*a", "<<: *a", "!!binary ", "---\n", "${", "$${", "%{", "[::1]", strings.Repeat("a", 300),
}

var tokenPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\d+|[A-Za-z_]+|.`) })

// mutator changes examples a little, so that most results get past a parser's first checks.
type mutator struct {
	random   *rand.Rand
	examples []string
}

func (m mutator) next() string {
	text := m.pick(m.examples)
	for again := true; again; again = m.random.IntN(3) == 0 {
		split := func(text string) []string { return tokenPattern().FindAllString(text, -1) }
		switch m.random.IntN(6) {
		case 0:
			split = func(text string) []string { return strings.SplitAfter(text, "\n") }
		case 1:
			text = m.flipBit(text)
			continue
		}
		text = m.edit(append(split(text), ""), append(split(m.pick(m.examples)), ""))
	}
	return text
}

func (m mutator) pick(choices []string) string { return choices[m.random.IntN(len(choices))] }

func (m mutator) flipBit(text string) string {
	data := []byte(text)
	if len(data) > 0 {
		data[m.random.IntN(len(data))] ^= 1 << m.random.IntN(8)
	}
	return string(data)
}

// edit changes one part, with the parts of another example to draw on.
func (m mutator) edit(parts, foreign []string) string {
	at := m.random.IntN(len(parts))
	switch m.random.IntN(8) {
	case 0:
		parts = parts[:at]
	case 1:
		parts[at] = ""
	case 2:
		parts[at] = strings.Repeat(parts[at], 2<<m.random.IntN(5))
	case 3:
		parts[at] = m.pick(foreign)
	case 4:
		parts[at] += m.pick(foreign)
	case 5:
		parts[at] += m.pick(troublemakers)
	default:
		parts[at] = m.pick(troublemakers)
	}
	return strings.Join(parts, "")
}
