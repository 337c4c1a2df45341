package policy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/knftables"
)

// table is Rules in the words of nftables.
type table struct {
	sets   map[string]set
	chains map[string]chain
}

type set struct {
	kind     string
	interval bool
	elements []string
}

// chain has no hook if it is only jumped to.
type chain struct {
	hook  knftables.BaseChainHook
	rules []string
}

// tableOf has a base chain for each direction, because what one accepts still has to pass the other.
// The hooks come after kube-proxy has chosen an endpoint, and before it changes the source.
func tableOf(r *Rules) table {
	const (
		answers = "ct state established,related accept"
		// A pod with raw sockets could otherwise pass for one that no policy holds back.
		forgeries = `iifname "veth*" fib saddr . iif oif missing drop`
		itself    = "ip saddr . ip daddr @itself accept"
	)
	t := table{
		sets: map[string]set{
			"known": addressSet(r.known), "ingress-isolated": addressSet(r.ingress.isolated), "egress-isolated": addressSet(r.egress.isolated),
			"itself": {kind: "ipv4_addr . ipv4_addr", elements: each(r.known, func(a netip.Addr) string { return a.String() + " . " + a.String() })},
		},
		chains: map[string]chain{
			"to-node":  {knftables.InputHook, []string{forgeries, answers, `iif "lo" accept`, knftables.Concat("ip saddr", r.own, "goto egress")}},
			"from-pod": {knftables.ForwardHook, []string{forgeries, answers, itself, knftables.Concat("ip saddr", r.own, "goto egress")}},
			"to-pod":   {knftables.ForwardHook, []string{answers, itself, knftables.Concat("ip daddr", r.own, "goto ingress")}},
			"egress":   {rules: r.egress.rules("egress", "ip saddr", "ip daddr")},
			"ingress":  {rules: r.ingress.rules("ingress", "ip daddr", "ip saddr")},
		},
	}
	for name, addresses := range r.pods {
		t.sets[name] = addressSet(addresses)
	}
	for name, spans := range r.blocks {
		t.sets[name] = set{kind: "ipv4_addr", interval: true, elements: each(spans, func(s span) string { return rangeText(addressOf(s.first), addressOf(s.last)) })}
	}
	for name, ports := range r.namedPorts {
		t.sets[name] = set{kind: "ipv4_addr . inet_service", elements: each(ports, func(p netip.AddrPort) string { return p.Addr().String() + " . " + strconv.Itoa(int(p.Port())) })}
	}
	return t
}

func (d direction) rules(name, own, other string) []string {
	rules := []string{own + " != @known drop", own + " != @" + name + "-isolated accept"}
	for _, allowed := range d.allowances {
		words := []string{own, "@" + allowed.pods}
		if allowed.peers != "" {
			words = append(words, other, "@"+allowed.peers)
		}
		if allowed.protocol != "" {
			words = append(words, "meta l4proto", strings.ToLower(string(allowed.protocol)))
		}
		if allowed.namedPort != "" {
			words = append(words, "ip daddr . th dport", "@"+allowed.namedPort)
		} else if ports := each(allowed.ports, func(s span) string { return rangeText(s.first, s.last) }); len(ports) == 1 {
			words = append(words, "th dport", ports[0])
		} else if len(ports) > 1 {
			words = append(words, "th dport {", strings.Join(ports, ", "), "}")
		}
		rules = append(rules, strings.Join(append(words, "accept"), " "))
	}
	// Unlike a refusal, this lets TCP try again, by when a new peer may be known.
	return append(rules, "drop")
}

func addressSet(addresses []netip.Addr) set {
	return set{kind: "ipv4_addr", elements: each(addresses, netip.Addr.String)}
}

func rangeText[T comparable](first, last T) string {
	if first == last {
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%v-%v", first, last)
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// change adds to a transaction what turns the table before into this one. An empty one stands for whatever the kernel has.
func (t table) change(before table, tx *knftables.Transaction) {
	if before.chains == nil {
		removeTable(tx)
		tx.Add(new(knftables.Table))
		for _, name := range slices.Sorted(maps.Keys(t.chains)) {
			made := &knftables.Chain{Name: name}
			if hook := t.chains[name].hook; hook != "" {
				made.Type, made.Hook, made.Priority = new(knftables.FilterType), &hook, new(knftables.FilterPriority)
			}
			tx.Add(made)
		}
	}
	for name, wanted := range t.sets {
		had, exists := before.sets[name]
		if !exists {
			made := &knftables.Set{Name: name, Type: wanted.kind}
			if wanted.interval {
				made.Flags = []knftables.SetFlag{knftables.IntervalFlag}
			}
			tx.Add(made)
		}
		if !slices.Equal(had.elements, wanted.elements) {
			changeElements(name, had.elements, wanted.elements, tx)
		}
	}
	for name, wanted := range t.chains {
		if !slices.Equal(before.chains[name].rules, wanted.rules) {
			tx.Flush(&knftables.Chain{Name: name})
			for _, rule := range wanted.rules {
				tx.Add(&knftables.Rule{Chain: name, Rule: rule})
			}
		}
	}
	for name := range before.sets {
		if _, stays := t.sets[name]; !stays {
			tx.Delete(&knftables.Set{Name: name})
		}
	}
}

func changeElements(name string, had, wanted []string, tx *knftables.Transaction) {
	gone := make(map[string]bool, len(had))
	for _, element := range had {
		gone[element] = true
	}
	for _, element := range wanted {
		if !gone[element] {
			tx.Add(&knftables.Element{Set: name, Key: []string{element}})
		}
		delete(gone, element)
	}
	for element := range gone {
		tx.Delete(&knftables.Element{Set: name, Key: []string{element}})
	}
}

// removeTable declares it first, so that its deletion works whether or not it was there.
func removeTable(tx *knftables.Transaction) {
	tx.Add(new(knftables.Table))
	tx.Delete(new(knftables.Table))
}
