package firewall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"raftup.dev/raftup/internal/state/nodefs"
)

// nftChain is a chain as nft lists it.
type nftChain struct{ Family, Table, Name, Type, Hook, Policy string }

type nftRule struct {
	Handle  int
	Comment string
	// Expr holds one statement in each element, under the name of its kind.
	Expr []map[string]json.RawMessage
}

type nftObject struct {
	Chain *nftChain
	Rule  *nftRule
}

func nftList(ctx context.Context, what ...string) ([]nftObject, error) {
	output, err := run(ctx, "", "nft", append([]string{"--json", "list"}, what...)...)
	if err != nil {
		return nil, err
	}
	var listing struct{ Nftables []nftObject }
	err = json.Unmarshal(output, &listing)
	return listing.Nftables, err
}

func nftApply(ctx context.Context, script string) error {
	_, err := run(ctx, script, "nft", "--file", "-")
	return err
}

func (c nftChain) String() string { return c.Family + " " + c.Table + " " + c.Name }

// nftChains goes on after a chain that it cannot read.
func nftChains(ctx context.Context, haveIptables bool) (chains []chain, err error) {
	objects, err := nftList(ctx, "chains")
	// nft has no way to quote a name.
	plain := regexp.MustCompile(`^[a-zA-Z_.][\w./-]*$`)
	for _, object := range objects {
		c := object.Chain
		switch {
		case c == nil || c.Type != "filter" || !slices.Contains(hooks, c.Hook) || c.Family != "ip" && c.Family != "inet":
		case c.Table == nodefs.FirewallTable || c.Table == proxyTable || c.Table == hostPortTable:
		case haveIptables && c.Family == "ip" && c.Table == "filter" && slices.Contains(iptablesHooks, c.Name):
		case plain.MatchString(c.Table) && plain.MatchString(c.Name):
			found, readErr := c.read(ctx)
			chains, err = append(chains, found), errors.Join(err, readErr)
		}
	}
	return chains, err
}

func (c nftChain) read(ctx context.Context) (chain, error) {
	found := chain{name: "nftables " + c.String(), hook: c.Hook, dropsByPolicy: c.Policy == "drop", editor: c}
	objects, err := nftList(ctx, "chain", c.Family, c.Table, c.Name)
	if err != nil {
		return found, err
	}
	for _, object := range objects {
		if r := object.Rule; r != nil {
			found.rules = append(found.rules, listedRule{name: strconv.Itoa(r.Handle), comment: r.Comment, dropsAll: r.dropsAll()})
		}
	}
	return found, nil
}

func (r nftRule) dropsAll() (drops bool) {
	for _, statement := range r.Expr {
		for kind := range statement {
			if drops = kind == "drop" || kind == "reject"; !drops && kind != "counter" && kind != "log" {
				return false
			}
		}
	}
	return drops
}

func (c nftChain) add(ctx context.Context, rules []rule, comment, before string) error {
	place := "add rule " + c.String()
	if before != "" {
		place = fmt.Sprintf("insert rule %s position %s", c, before)
	}
	var script strings.Builder
	for _, r := range rules {
		fmt.Fprintln(&script, place, r.forNft(), "accept comment", strconv.Quote(comment))
	}
	if err := nftApply(ctx, script.String()); err != nil {
		return fmt.Errorf("add rules to the chain %s: %w", c, err)
	}
	return nil
}

func (c nftChain) remove(ctx context.Context, handles []string) error {
	var script strings.Builder
	for _, handle := range handles {
		fmt.Fprintf(&script, "delete rule %s handle %s\n", c, handle)
	}
	if err := nftApply(ctx, script.String()); err != nil {
		return fmt.Errorf("remove rules from the chain %s: %w", c, err)
	}
	return nil
}

func (r rule) forNft() string {
	var text strings.Builder
	when := func(given bool, match, value string) {
		if given {
			text.WriteString(match + " " + value + " ")
		}
	}
	when(r.in != "", "iifname", strconv.Quote(r.in))
	when(r.out != "", "oifname", strconv.Quote(r.out))
	when(r.from.IsValid(), "ip saddr", r.from.String())
	when(r.to.IsValid(), "ip daddr", r.to.String())
	when(r.protocol != "", "ip protocol", r.protocol)
	when(len(r.ports) > 0, r.protocol+" dport", "{ "+r.portList()+" }")
	when(r.state == reply, "ct state", reply)
	when(r.state == published, "ct status", published)
	return text.String()
}

// nftRules is for the body of a chain.
func nftRules(rules []rule, verdict string) string {
	var text strings.Builder
	for _, r := range rules {
		text.WriteString(r.forNft() + verdict + "; ")
	}
	return text.String()
}
