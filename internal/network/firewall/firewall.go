// Package firewall fits an enrolled machine's node in with the machine's own packet filters.
//
// A packet has to pass every chain, so a table of raftup's own cannot undo
// another's default of dropping. Such a chain gets rules that accept the
// cluster's traffic. They come after all its other rules, which so stay in force.
package firewall

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/network/tunnel"
)

// mark is the comment of each rule that raftup adds to another's chain.
const mark = "raftup-node"

// podInterfaces begins the name of each pod's link.
const podInterfaces = "veth"

// rule accepts the packets that match all of its fields.
type rule struct {
	in, out  string
	from, to netip.Prefix
	// state is one of the two below, or empty.
	state string
}

const (
	// reply is a packet of a connection that has been let through.
	reply = "established,related"
	// published is a packet for a NodePort or a hostPort.
	published = "dnat"
)

// rulesFor opens nothing to the machine's own network but NodePorts and hostPorts.
func rulesFor(hook string, pods netip.Prefix) []rule {
	const anyPod = podInterfaces + "*"
	switch hook {
	case "input":
		return []rule{{in: tunnel.Interface}, {in: anyPod, from: pods}}
	case "output":
		return []rule{{out: tunnel.Interface}, {out: anyPod, to: pods}}
	case "forward":
		return []rule{
			{in: anyPod, from: pods}, {in: tunnel.Interface, to: pods},
			{in: tunnel.Interface, state: reply}, {to: pods, state: reply},
			{out: tunnel.Interface, state: published}, {to: pods, state: published},
		}
	}
	return nil
}

// chain is a filter chain on one of the hooks of rulesFor, as it was when it was listed.
type chain struct {
	name, hook    string
	dropsByPolicy bool
	rules         []listedRule
	editor        editor
}

// listedRule is a rule of a chain.
type listedRule struct {
	// name is in the editor's terms.
	name             string
	marked, dropsAll bool
}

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
		if r.marked {
			names = append(names, r.name)
		}
	}
	return names
}

// editor changes one chain, through the program that its owner uses.
type editor interface {
	// add puts rules before the named one, or with no name at the end.
	add(ctx context.Context, rules []rule, before string) error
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

// Open lets a cluster's traffic through the chains that would drop it. Where its rules still come last, it changes nothing.
func Open(ctx context.Context, pods netip.Prefix) error {
	chains, err := list(ctx)
	for _, c := range chains {
		err = errors.Join(err, c.open(ctx, rulesFor(c.hook, pods)))
	}
	return err
}

func (c chain) open(ctx context.Context, wanted []rule) error {
	before, end, drops := c.end()
	old, last := marked(c.rules), before[max(0, len(before)-len(wanted)):]
	if !drops || len(old) == len(wanted) && len(marked(last)) == len(wanted) {
		return nil
	}
	// The old rules go last, so that no packet is dropped meanwhile.
	if err := c.editor.add(ctx, wanted, end); err != nil || len(old) == 0 {
		return err
	}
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

func run(ctx context.Context, input, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		complaint, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		err = fmt.Errorf("%s (%w): %s", program, err, complaint)
	}
	return output, err
}
