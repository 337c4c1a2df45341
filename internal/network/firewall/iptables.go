package firewall

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// iptablesChain is a chain of iptables' filter table, as Docker and ufw use.
// nft could change it too, but iptables then refuses the whole table.
type iptablesChain string

var iptablesHooks = []string{"INPUT", "FORWARD", "OUTPUT"}

// iptablesChains is empty where iptables is missing or says that it cannot use its table, which is then nft's.
func iptablesChains(ctx context.Context) ([]chain, error) {
	listing, err := run(ctx, "", "iptables", "--wait", "--list-rules")
	if err != nil {
		exit, exited := errors.AsType[*exec.ExitError](err)
		if errors.Is(err, exec.ErrNotFound) || exited && regexp.MustCompile(`incompatible|can't initialize`).Match(exit.Stderr) {
			return nil, nil
		}
		return nil, err
	}
	var chains []chain
	for _, name := range iptablesHooks {
		c := chain{name: "iptables " + name, hook: strings.ToLower(name), editor: iptablesChain(name)}
		for line := range strings.Lines(string(listing)) {
			if line == "-P "+name+" DROP\n" {
				c.dropsByPolicy = true
			} else if text, found := strings.CutPrefix(line, "-A "+name+" "); found {
				listed := listedRule{name: strconv.Itoa(len(c.rules) + 1), comment: commentOf(text), dropsAll: iptablesDropsAll(string(listing), text)}
				if isMarked(listed.comment) {
					// By its text, since Docker may move it down meanwhile.
					listed.name = strings.TrimSpace(text)
				}
				c.rules = append(c.rules, listed)
			}
		}
		chains = append(chains, c)
	}
	return chains, nil
}

// iptablesDropsAll also knows a jump to a chain that does nothing else, which is how ufw rejects.
func iptablesDropsAll(listing, rule string) bool {
	unconditional := regexp.MustCompile(`^(?:-m comment --comment (?:"(?:[^"\\]|\\.)*"|[^"\s]+) )?-[jg] (\S+)`)
	// iptables refuses a loop of jumps.
	for target := unconditional.FindStringSubmatch(rule); target != nil; target = unconditional.FindStringSubmatch(rule) {
		if target[1] == "DROP" || target[1] == "REJECT" {
			return true
		}
		_, rule, _ = strings.Cut(listing, "\n-A "+target[1]+" ")
	}
	return false
}

func commentOf(text string) string {
	_, rest, _ := strings.Cut(strings.ReplaceAll(text, `"`, ""), "--comment ")
	comment, _, _ := strings.Cut(rest, " ")
	return comment
}

func (c iptablesChain) add(ctx context.Context, rules []rule, comment, before string) error {
	place := []string{"--append", string(c)}
	if before != "" {
		place = []string{"--insert", string(c), before}
	}
	for _, r := range rules {
		if _, err := run(ctx, "", "iptables", slices.Concat([]string{"--wait"}, place, r.forIptables(comment))...); err != nil {
			return fmt.Errorf("add a rule to the chain %s: %w", c, err)
		}
	}
	return nil
}

func (c iptablesChain) remove(ctx context.Context, texts []string) error {
	for _, text := range texts {
		words := strings.Fields(strings.ReplaceAll(text, `"`, ""))
		if _, err := run(ctx, "", "iptables", append([]string{"--wait", "--delete", string(c)}, words...)...); err != nil {
			return fmt.Errorf("remove a rule from the chain %s: %w", c, err)
		}
	}
	return nil
}

func (r rule) forIptables(comment string) (words []string) {
	when := func(given bool, more ...string) {
		if given {
			words = append(words, more...)
		}
	}
	when(r.in != "", "-i", strings.ReplaceAll(r.in, "*", "+"))
	when(r.out != "", "-o", strings.ReplaceAll(r.out, "*", "+"))
	when(r.from.IsValid(), "-s", r.from.String())
	when(r.to.IsValid(), "-d", r.to.String())
	when(r.protocol != "", "-p", r.protocol)
	when(len(r.ports) > 0, "-m", "multiport", "--dports", r.portList())
	when(r.state != "", "-m", "conntrack", "--ctstate", strings.ToUpper(r.state))
	return append(words, "-m", "comment", "--comment", comment, "-j", "ACCEPT")
}
