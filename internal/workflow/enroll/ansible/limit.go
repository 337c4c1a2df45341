package ansible

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/workflow/enroll/hostrange"
)

// limitTerm ends at a comma outside brackets.
var limitTerm = regexp.MustCompile(`(?:\[[^\]]*\]|[^,\s])+`)

// pick takes the hosts that any plain term names, that all terms after & name, and that none after ! does.
func (inv *inventory) pick(limit []string) ([]*host, error) {
	if len(limit) == 0 {
		return inv.hosts, nil
	}
	terms := limitTerm.FindAllString(strings.Join(limit, ","), -1)
	if len(terms) == 0 {
		return nil, errors.New("it is empty: name a group or a host")
	}
	wanted, barred, narrowed := map[*host]bool{}, map[*host]bool{}, false
	for _, term := range terms {
		names, err := inv.namesFor(strings.TrimLeft(term, "!&"))
		if err != nil {
			return nil, err
		}
		for _, member := range inv.hosts {
			named := names[member.name] || slices.ContainsFunc(inv.groupsOf(member), func(g *group) bool { return names[g.name] })
			switch term[0] {
			case '!':
				barred[member] = barred[member] || named
			case '&':
				barred[member] = barred[member] || !named
			default:
				wanted[member], narrowed = wanted[member] || named, true
			}
		}
	}
	picked := slices.DeleteFunc(slices.Clone(inv.hosts), func(member *host) bool { return barred[member] || narrowed && !wanted[member] })
	if len(picked) == 0 {
		return nil, fmt.Errorf("%s leaves no host", strings.Join(terms, ","))
	}
	return picked, nil
}

// namesFor refuses a name that matches nothing, since a mistyped one after ! would enroll what it should spare.
func (inv *inventory) namesFor(term string) (map[string]bool, error) {
	patterns, err := hostrange.Expand(term)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, pattern := range patterns {
		found := inv.byName[pattern] != nil || inv.groups[pattern] != nil
		names[pattern] = true
		try := func(name string) {
			if matches, _ := path.Match(pattern, name); matches {
				names[name], found = true, true
			}
		}
		if strings.ContainsAny(pattern, "*?") {
			for name := range inv.byName {
				try(name)
			}
			for name := range inv.groups {
				try(name)
			}
		}
		if !found {
			var groups []string
			for _, g := range inv.ordered {
				groups = append(groups, g.name)
			}
			return nil, fmt.Errorf("no group or host is named %q; separate names with commas. The groups are %.400s", pattern, strings.Join(groups, ", "))
		}
	}
	return names, nil
}
