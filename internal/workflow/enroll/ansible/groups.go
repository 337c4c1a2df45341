package ansible

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"raftup.dev/raftup/internal/workflow/enroll/hostrange"
)

// The groups that every inventory has.
const (
	all       = "all"
	ungrouped = "ungrouped"
)

// maxMentions bounds the work on a file that repeats large ranges.
const maxMentions = 20 * hostrange.Max

type inventory struct {
	path     string
	hosts    []*host
	byName   map[string]*host
	groups   map[string]*group
	ordered  []*group
	mentions int
	// beside holds what was read from group_vars and host_vars, by path.
	beside map[string]variables
	warnf  func(format string, args ...any)
	warned map[string]bool
}

type host struct {
	name   string
	groups []*group
	vars   variables
}

type group struct {
	name string
	// at is where it is first named.
	at      place
	defined bool
	parents []*group
	vars    variables
	// depth is the longest way up to all, which has 1. It is 0 until it is known.
	depth, priority int
}

func newInventory(path string, warnf func(string, ...any)) *inventory {
	inv := &inventory{path: path, warnf: warnf, byName: map[string]*host{}, groups: map[string]*group{}, beside: map[string]variables{}, warned: map[string]bool{}}
	inv.group(all, place{path, 1}).defined, inv.group(ungrouped, place{path, 1}).defined = true, true
	return inv
}

func (inv *inventory) group(name string, at place) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{name: name, at: at, vars: variables{}, priority: 1}
		inv.ordered = append(inv.ordered, inv.groups[name])
	}
	return inv.groups[name]
}

// addHosts takes a name that may hold ranges and end in a port.
func (inv *inventory) addHosts(to *group, pattern string, vars variables, at place) error {
	if isTemplate(pattern) {
		return at.errorf("the host %q is a Jinja template, which raftup does not fill in: write its name", pattern)
	}
	names, err := hostrange.Expand(pattern)
	if err != nil {
		return at.errorf("%w", err)
	}
	for _, name := range names {
		name, port := splitPort(name)
		member := inv.byName[name]
		if member == nil {
			member = &host{name: name, vars: variables{}}
			inv.byName[name], inv.hosts = member, append(inv.hosts, member)
			// As in Ansible, only the first mention's port counts.
			if port != "" {
				member.vars.set("ansible_port", value{text: port, at: at})
			}
		}
		if inv.mentions++; len(inv.hosts) > hostrange.Max || inv.mentions > maxMentions {
			return at.errorf("%w", hostrange.ErrTooMany)
		}
		if to.name != all && to.name != ungrouped {
			member.groups = append(member.groups, to)
		}
		member.vars.merge(vars)
	}
	return nil
}

func splitPort(name string) (host, port string) {
	if _, err := netip.ParseAddr(name); err == nil {
		return name, ""
	}
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, ']') && colon < len(name)-1 {
		name, port = name[:colon], name[colon+1:]
	}
	return strings.Trim(name, "[]"), port
}

// link checks the groups, and gives each its rank.
func (inv *inventory) link() (err error) {
	for _, g := range inv.ordered {
		if !g.defined {
			return g.at.errorf("the group %s is not defined: add a [%[1]s] or [%[1]s:children] section", g.name)
		}
		if g.name != all {
			g.parents = append(g.parents, inv.groups[all])
		}
		if priority, given := g.vars[groupPriority]; given {
			if g.priority, err = strconv.Atoi(priority.text); err != nil {
				return priority.at.errorf("%s must be a whole number", groupPriority)
			}
		}
	}
	for _, g := range inv.ordered {
		if err := g.measure(); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) measure() error {
	const measuring = -1
	if g.depth == measuring {
		return g.at.errorf("the group %s is among its own children: break the loop", g.name)
	} else if g.depth > 0 {
		return nil
	}
	g.depth = measuring
	deepest := 0
	for _, parent := range g.parents {
		if err := parent.measure(); err != nil {
			return err
		}
		deepest = max(deepest, parent.depth)
	}
	g.depth = deepest + 1
	return nil
}

// groupsOf returns a host's groups and those above them, the one whose variables win last.
func (inv *inventory) groupsOf(member *host) (groups []*group) {
	next, seen := slices.Clone(member.groups), map[*group]bool{}
	if len(next) == 0 {
		next = append(next, inv.groups[ungrouped])
	}
	for ; len(next) > 0; next = next[1:] {
		if g := next[0]; !seen[g] {
			seen[g], groups, next = true, append(groups, g), append(next, g.parents...)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
	})
	return groups
}
