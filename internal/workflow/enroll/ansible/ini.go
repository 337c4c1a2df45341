package ansible

import (
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/kballard/go-shellquote"
)

var (
	sectionHeader = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]$`)
	ownVariable   = regexp.MustCompile(`\sansible_\w+\s*=`)
)

func isINI(path, text string) bool {
	for line := range strings.Lines(text) {
		if line = tidy(line); sectionHeader.MatchString(line) || ownVariable.MatchString(line) {
			return true
		}
	}
	return strings.EqualFold(filepath.Ext(path), ".ini")
}

// tidy drops a line's comment, and makes plain the spaces that come with pasted text.
func tidy(line string) string {
	line = strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, line))
	var quote rune
	for i, r := range line {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
		case (r == '#' || r == ';') && (i == 0 || line[i-1] == ' ' || line[i-1] == ']'):
			return strings.TrimSpace(line[:i])
		}
	}
	return line
}

func (inv *inventory) parseINI(text string) error {
	current, kind := inv.groups[ungrouped], ""
	for index, line := range strings.Split(text, "\n") {
		at, line := place{inv.path, index + 1}, tidy(line)
		switch header := sectionHeader.FindStringSubmatch(line); {
		case line == "":
		case header != nil:
			if current, kind = inv.group(header[1], at), header[2]; kind == "" || kind == "hosts" || kind == "children" {
				current.defined = true
			} else if kind != "vars" {
				return at.errorf("%s is no section of an inventory: write [GROUP], [GROUP:vars] or [GROUP:children]", line)
			}
		case line[0] == '[' && line[len(line)-1] == ']':
			return at.errorf("%s is no section of an inventory: write [GROUP] without spaces", line)
		case kind == "vars":
			name, text, found := strings.Cut(line, "=")
			if !found {
				return at.errorf("write NAME=VALUE under [%s:vars]", current.name)
			}
			current.vars.set(strings.TrimSpace(name), value{text: unquote(strings.TrimSpace(text)), at: at})
		case kind == "children":
			if strings.ContainsAny(line, " :]") {
				return at.errorf("write one group's name on each line under [%s:children]", current.name)
			}
			child := inv.group(line, at)
			child.parents = append(child.parents, current)
		default:
			if err := inv.parseHostLine(current, line, at); err != nil {
				return err
			}
		}
	}
	return nil
}

func (inv *inventory) parseHostLine(current *group, line string, at place) error {
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 || words[0] == "" {
		return at.errorf("write HOST NAME=VALUE ..., and close each quote")
	}
	vars := variables{}
	for _, word := range words[1:] {
		name, text, found := strings.Cut(word, "=")
		if !found && isTemplate(line) {
			return at.errorf("this line has a Jinja template without quotes, and raftup fills in none: write its value")
		} else if !found || name == "" {
			// The word is not shown, since it may be part of a password.
			return at.errorf("write NAME=VALUE after the host, with no space around = and with quotes around a value that has spaces")
		}
		vars.set(name, value{text: unquote(text), at: at})
	}
	return inv.addHosts(current, words[0], vars, at)
}

// unquote reads a Python string, as Ansible does with each value.
func unquote(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}
