// Package firewall fits a cluster in with the packet filters of its host and its machines.
//
// A packet has to pass every chain, so a table of raftup's own cannot undo
// another's default of dropping. Such a chain gets rules that accept the
// cluster's traffic. They come after all its other rules, which so stay in force.
package firewall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// chain is a filter chain on one of the hooks, as it was when it was listed.
type chain struct {
	name, hook    string
	dropsByPolicy bool
	rules         []listedRule
	editor        editor
}

// listedRule is a rule of a chain.
type listedRule struct {
	// name is in the editor's terms.
	name, comment string
	dropsAll      bool
}

func isMarked(comment string) bool { return comment == mark || strings.HasPrefix(comment, mark+":") }

// end finds where the chain drops what is left: at the named rule or, with no name, by its policy.
func (c chain) end() (before []listedRule, name string, drops bool) {
	if i := slices.IndexFunc(c.rules, func(r listedRule) bool { return r.dropsAll }); i >= 0 {
		return c.rules[:i], c.rules[i].name, true
	}
	return c.rules, "", c.dropsByPolicy
}

// marked names raftup's among the rules.
func marked(rules []listedRule) (names []string) {
	for _, r := range rules {
		if isMarked(r.comment) {
			names = append(names, r.name)
		}
	}
	return names
}

// editor changes one chain, through the program that its owner uses.
type editor interface {
	// add puts rules before the named one, or with no name at the end.
	add(ctx context.Context, rules []rule, comment, before string) error
	remove(ctx context.Context, names []string) error
}

func list(ctx context.Context) ([]chain, error) {
	classic, classicErr := iptablesChains(ctx)
	native, nativeErr := nftChains(ctx, len(classic) > 0 || classicErr != nil)
	return slices.Concat(classic, native), errors.Join(classicErr, nativeErr)
}

// Closed names the chains that drop whatever they do not accept, and that Open has yet to change.
func Closed(ctx context.Context) (names []string, err error) {
	chains, err := list(ctx)
	for _, c := range chains {
		if _, _, drops := c.end(); drops && len(marked(c.rules)) == 0 {
			names = append(names, c.name)
		}
	}
	return names, err
}

// Open lets the node's traffic through the chains that would drop it, in place of whatever raftup let through before.
func (n Node) Open(ctx context.Context) error {
	if n.Keep {
		return Restore(ctx)
	}
	chains, err := list(ctx)
	for _, c := range chains {
		err = errors.Join(err, c.open(ctx, n.rulesFor(c.hook)))
	}
	return err
}

// open changes nothing where the wanted rules still come last.
func (c chain) open(ctx context.Context, wanted []rule) error {
	before, end, drops := c.end()
	old := marked(c.rules)
	if drops {
		comment, last := commentFor(nftRules(wanted, "accept")), before[max(0, len(before)-len(wanted)):]
		outdated := slices.ContainsFunc(last, func(r listedRule) bool { return r.comment != comment })
		if len(old) == len(wanted) && len(last) == len(wanted) && !outdated {
			return nil
		}
		if err := c.editor.add(ctx, wanted, comment, end); err != nil {
			return err
		}
	}
	if len(old) == 0 {
		return nil
	}
	// The old rules go last, so that no packet is dropped meanwhile.
	return c.editor.remove(ctx, old)
}

// Restore removes the rules that Open has added.
func Restore(ctx context.Context) error {
	chains, err := list(ctx)
	for _, c := range chains {
		if own := marked(c.rules); len(own) > 0 {
			err = errors.Join(err, c.editor.remove(ctx, own))
		}
	}
	return err
}

// findTools adds the folders of root's programs to the PATH, which lacks them after a plain su.
func findTools() {
	for _, dir := range []string{"/usr/sbin", "/sbin"} {
		if path := os.Getenv("PATH"); !slices.Contains(filepath.SplitList(path), dir) {
			_ = os.Setenv("PATH", strings.TrimPrefix(path+":"+dir, ":")) // It is a valid value.
		}
	}
}

func run(ctx context.Context, input, program string, args ...string) ([]byte, error) {
	findTools()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		complaint, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		err = fmt.Errorf("%s (%w): %s", program, err, complaint)
	}
	return output, err
}
