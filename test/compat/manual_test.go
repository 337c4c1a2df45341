package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// example is a command in a code block of the earlier release's docs.
type example struct {
	page, text string
	taken      bool
}

// manual has every example that concerns raftup, in the order of the pages.
type manual []*example

var (
	shellBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	// shellCommand is a whole script, a here-document, or a line with those that continue it.
	shellCommand = regexp.MustCompile(`(?ms)\A#!.*|^[^\n]*<<END\n.*?^END$|^(?:[^\n]*\\\n)*[^\n]+`)
	concernsUs   = regexp.MustCompile(`\braftup |^helm |^kubectl `)
)

// readManual takes the checkout of a release.
func readManual(t *testing.T, checkout string) (m manual) {
	pages, err := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	harness.Must(t, err)
	for _, page := range append(pages, filepath.Join(checkout, "README.md")) {
		text, err := os.ReadFile(page)
		harness.Must(t, err)
		for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			for _, command := range shellCommand.FindAllString(block[2], -1) {
				command, prompted := strings.CutPrefix(command, "$ ")
				if (prompted || block[1] == "sh") && concernsUs.MatchString(command) {
					m = append(m, &example{page: strings.TrimSuffix(filepath.Base(page), ".md"), text: command})
				}
			}
		}
	}
	return m
}

// take returns the examples of a page that hold a text and were not taken before.
func (m manual) take(t *testing.T, page, text string) (commands []string) {
	t.Helper()
	for _, e := range m {
		if e.page == page && !e.taken && strings.Contains(e.text, text) {
			e.taken, commands = true, append(commands, e.text)
		}
	}
	if len(commands) == 0 {
		t.Fatalf("%s.md has no further example with %q", page, text)
	}
	return commands
}

func (m manual) requireAllTaken(t *testing.T) {
	for _, e := range slices.DeleteFunc(slices.Clone(m), func(e *example) bool { return e.taken }) {
		t.Errorf("this example of %s.md was not run: %s", e.page, e.text)
	}
	t.Logf("the docs have %d examples", len(m))
}
