package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

// lineWidth is the terminal's, or 0 for a pipe, whose reader wants each sentence on one line.
func lineWidth(out io.Writer) int {
	if file, isFile := out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

func printAnswer(t *table, answer *why.Answer, width int) {
	say := func(text string) {
		for _, line := range wrapped(text, width) {
			t.row(line)
		}
	}
	say(answer.Summary + ".")
	for _, sentence := range why.DescribeSilences(answer.Silent) {
		say(sentence)
	}
	if answer.Next != "" {
		say(answer.Next)
	}
	for _, note := range answer.Notes {
		say(note)
	}
	if len(answer.Runs) > 0 {
		rows := [][]string{{"RUN", "STARTED", "NODES", "OUTCOME"}}
		for _, run := range answer.Runs {
			started := "-"
			if !run.Started.IsZero() {
				started = run.Started.Local().Format(time.DateTime)
			}
			rows = append(rows, []string{fmt.Sprint(run.Number), started, cmp.Or(state.List(run.Nodes), "-"), run.Summary})
		}
		printWrapped(t, rows, width)
	}
	printSteps(t, "CHANGE", answer.Timeline, width)
	printSteps(t, "NEARBY, BUT NOT THE CAUSE", answer.Context, width)
}

func printSteps(t *table, heading string, steps []why.Step, width int) {
	if len(steps) == 0 {
		return
	}
	rows := [][]string{{"TIME (" + steps[0].Time.Local().Format("MST") + ")", "OBJECT", heading}}
	for _, step := range steps {
		rows = append(rows, []string{step.Time.Local().Format(time.DateTime), step.Object.String(), step.Text})
	}
	printWrapped(t, rows, width)
}

// printWrapped wraps a table's last column. Where that would be too narrow, it gets lines of its own.
func printWrapped(t *table, rows [][]string, width int) {
	const gap, narrowest, indent = 3, 30, "  "
	last, room := len(rows[0])-1, width
	for column := range last {
		widest := 0
		for _, row := range rows {
			widest = max(widest, utf8.RuneCountInString(printable.Line(row[column])))
		}
		room -= widest + gap
	}
	t.row()
	for _, row := range rows {
		if width > 0 && room < narrowest {
			t.row(strings.Join(row[:last], indent))
			for _, line := range wrapped(row[last], width-len(indent)) {
				t.row(indent + line)
			}
			continue
		}
		for _, line := range wrapped(row[last], room) {
			t.row(append(row[:last:last], line)...)
			row = make([]string, last+1)
		}
	}
}

// wrapped breaks text between words, unless width is not positive.
func wrapped(text string, width int) []string {
	text = printable.Line(strings.ReplaceAll(text, "\n", " "))
	if width <= 0 {
		return []string{text}
	}
	return strings.Split(wordwrap.WrapString(text, uint(width)), "\n")
}
