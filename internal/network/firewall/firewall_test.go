package firewall

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

func node() Node {
	return Node{Network: testnet.Network(), OwnPods: testnet.Node(0).PodRange, Declared: Ports{"tcp": {8000}, "udp": {8000}}}
}

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func requireOrder(t *testing.T, listing string, parts []string) {
	t.Helper()
	for i, part := range parts[1:] {
		if earlier := strings.LastIndex(listing, parts[i]); earlier < 0 || strings.Index(listing, part) < earlier {
			t.Errorf("want %q after %q in:\n%s", part, parts[i], listing)
		}
	}
}

func TestRulesFollowTheOwnersAndLeaveNoTrace(t *testing.T) {
	for _, test := range []struct {
		name, setUp, show, closed string
		// order is parts of the listing, once the chain is open.
		order []string
	}{
		{
			"a policy of nftables",
			`nft 'table inet own { chain in { type filter hook input priority 0; policy drop; tcp dport 23 drop; }
				chain lax { type filter hook forward priority 0; }; }'`,
			"nft list table inet own", "nftables inet own in", []string{"dport 23", mark, "chain lax"},
		},
		{
			"a last rule of nftables",
			`nft 'table ip own { chain pass { type filter hook forward priority 0; tcp dport 23 drop; counter reject; }; }'`,
			"nft list table ip own", "nftables ip own pass", []string{"dport 23", mark, "reject"},
		},
		{
			"Docker's policy",
			"iptables -N DOCKER-USER; iptables -A FORWARD -j DOCKER-USER; iptables -P FORWARD DROP",
			"iptables -S", "iptables FORWARD", []string{"-j DOCKER-USER", mark},
		},
		{
			"a last rule of iptables",
			"iptables -A OUTPUT -o lo -j ACCEPT; iptables -A OUTPUT -j DROP",
			"iptables -S", "iptables OUTPUT", []string{"-o lo", mark, "-j DROP"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx := t.Context()
			shell(t, "nft flush ruleset; "+test.setUp)
			defer shell(t, "iptables -P FORWARD ACCEPT; iptables -F; iptables -X")
			before := shell(t, test.show)
			if closed, err := Closed(ctx); err != nil || !slices.Equal(closed, []string{test.closed}) {
				t.Fatalf("closed = %q, %v", closed, err)
			}
			testnet.Must(t, node().Open(ctx))
			opened := shell(t, test.show)
			requireOrder(t, opened, test.order)
			testnet.Must(t, node().Open(ctx))
			if again := shell(t, test.show); again != opened {
				t.Errorf("a second call made:\n%s", again)
			}
			testnet.Must(t, errors.Join(node().EnsureTable(ctx), Restore(ctx), RemoveTables(ctx)))
			if after := shell(t, test.show); after != before || strings.Contains(shell(t, "nft list tables"), "raftup") {
				t.Errorf("it was:\n%s\nand is:\n%s", before, shell(t, "nft list ruleset"))
			}
		})
	}
}

func TestOwnersLaterRulesStayInForce(t *testing.T) {
	const ownChain = "nft 'table inet own { chain in { type filter hook input priority 0; policy drop; %s }; }'"
	for _, test := range []struct {
		name, setUp, later, show string
		order                    []string
	}{
		{"iptables", "iptables -P FORWARD DROP", "iptables -A FORWARD -p tcp --dport 23 -j DROP", "iptables -S", []string{"dport 23", mark}},
		{"nftables", fmt.Sprintf(ownChain, ""), "nft add rule inet own in tcp dport 23 drop", "nft list table inet own", []string{"dport 23", mark}},
		{"behind the end", fmt.Sprintf(ownChain, "reject;"), "nft add rule inet own in tcp dport 23 drop", "nft list table inet own", []string{mark, "reject"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			shell(t, "nft flush ruleset; "+test.setUp)
			defer shell(t, "iptables -P FORWARD ACCEPT; iptables -F")
			testnet.Must(t, node().Open(t.Context()))
			count := strings.Count(shell(t, test.later+"; "+test.show), mark)
			testnet.Must(t, node().Open(t.Context()))
			listing := shell(t, test.show)
			requireOrder(t, listing, test.order)
			if strings.Count(listing, mark) != count {
				t.Errorf("want %d rules of raftup's in:\n%s", count, listing)
			}
		})
	}
}

func TestFailureOfIptablesLeavesItsTableAlone(t *testing.T) {
	const show = "nft list ruleset 2>/dev/null"
	before := shell(t, "nft flush ruleset; iptables-nft -P FORWARD DROP; "+show)
	defer shell(t, "nft flush ruleset")
	programs := t.TempDir()
	testnet.Must(t, os.Symlink("/bin/false", programs+"/iptables"))
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	if err := node().Open(t.Context()); err == nil || shell(t, show) != before {
		t.Errorf("got %v, and the rules:\n%s", err, shell(t, show))
	}
}

func TestToolsAreFoundOutsideThePath(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin")
	testnet.Must(t, errors.Join(node().EnsureTable(t.Context()), RemoveTables(t.Context())))
}
