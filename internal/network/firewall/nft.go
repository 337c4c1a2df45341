package firewall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/knftables"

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

// nftList reads what knftables does not: the hooks and policies of chains, and what rules do.
func nftList(ctx context.Context, what ...string) ([]nftObject, error) {
	output, err := run(ctx, "", "nft", append([]string{"--json", "list"}, what...)...)
	if err != nil {
		return nil, err
	}
	var listing struct{ Nftables []nftObject }
	err = json.Unmarshal(output, &listing)
	return listing.Nftables, err
}

// nftChange makes all of a change or none of it. Each object names its own family and table.
func nftChange(ctx context.Context, fill func(*knftables.Transaction)) error {
	findTools()
	nft, err := knftables.New("", "")
	if err != nil {
		return err
	}
	change := nft.NewTransaction()
	fill(change)
	return nft.Run(ctx, change)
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
		case c.Table == nodefs.FirewallTable || c.Table == nodefs.PolicyTable || c.Table == ProxyTable || c.Table == hostPortTable:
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
			found.rules = append(found.rules, listedRule{name: strconv.Itoa(r.Handle), comment: r.Comment, dropsAll: c.dropsAll(ctx, *r)})
		}
	}
	return found, nil
}

// dropsAll also knows a jump to a chain that begins with such a rule.
func (c nftChain) dropsAll(ctx context.Context, r nftRule) (drops bool) {
	for _, statement := range r.Expr {
		for kind, details := range statement {
			if kind == "jump" || kind == "goto" {
				var jump struct{ Target string }
				_ = json.Unmarshal(details, &jump) // No chain is found then.
				objects, _ := nftList(ctx, "chain", c.Family, c.Table, jump.Target)
				first := slices.IndexFunc(objects, func(object nftObject) bool { return object.Rule != nil })
				return first >= 0 && c.dropsAll(ctx, *objects[first].Rule)
			}
			if drops = kind == "drop" || kind == "reject"; !drops && kind != "counter" && kind != "log" {
				return false
			}
		}
	}
	return drops
}

func (c nftChain) rule(handle string) *knftables.Rule {
	r := &knftables.Rule{Family: knftables.Family(c.Family), Table: c.Table, Chain: c.Name}
	if number, err := strconv.Atoi(handle); err == nil {
		r.Handle = &number
	}
	return r
}

func (c nftChain) add(ctx context.Context, rules []rule, comment, before string) error {
	if err := nftChange(ctx, func(change *knftables.Transaction) {
		place := change.Add
		if before != "" {
			place = change.Insert
		}
		for _, text := range nftRules(rules, "accept") {
			r := c.rule(before)
			r.Rule, r.Comment = text, &comment
			place(r)
		}
	}); err != nil {
		return fmt.Errorf("add rules to the chain %s: %w", c, err)
	}
	return nil
}

func (c nftChain) remove(ctx context.Context, handles []string) error {
	if err := nftChange(ctx, func(change *knftables.Transaction) {
		for _, handle := range handles {
			change.Delete(c.rule(handle))
		}
	}); err != nil {
		return fmt.Errorf("remove rules from the chain %s: %w", c, err)
	}
	return nil
}

func nftRules(rules []rule, verdict string) (texts []string) {
	for _, r := range rules {
		var matches []string
		when := func(given bool, match, value string) {
			if given {
				matches = append(matches, match, value)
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
		texts = append(texts, knftables.Concat(matches, verdict))
	}
	return texts
}
