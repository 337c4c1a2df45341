package dashboard

import (
	"strconv"
	"strings"

	"raftup.dev/raftup/internal/monitor/why"
)

// number groups thousands.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return number(n/1000) + "," + strconv.Itoa(1000 + n%1000)[1:]
}

// counted gives "1 job" or "2 jobs".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// clipped keeps a long text from filling a page. It is whole on its subject's own page, or in the list of changes.
func clipped(text string) string {
	const longest = 400
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// capitalized is for raftup's own words, which begin in ASCII.
func capitalized(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// predicate is a verdict's sentence without its subject.
func predicate(verdict why.Verdict) string {
	return strings.TrimPrefix(verdict.Summary, verdict.Subject.String()+" ")
}

// reason is for a row that already names its subject and its state.
func reason(verdict why.Verdict) cell {
	if verdict.Cause == why.None && !verdict.Level.Trouble() {
		return cell{}
	}
	return cell{Text: clipped(predicate(verdict))}
}
