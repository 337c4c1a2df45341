package firewall

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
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
			ctx, pods := t.Context(), testnet.Network().Pods
			shell(t, "nft flush ruleset; "+test.setUp)
			defer shell(t, "iptables -P FORWARD ACCEPT; iptables -F; iptables -X")
			before := shell(t, test.show)
			if closed, err := Closed(ctx); err != nil || !slices.Equal(closed, []string{test.closed}) {
				t.Fatalf("closed = %q, %v", closed, err)
			}
			testnet.Must(t, Open(ctx, pods))
			opened := shell(t, test.show)
			for i, part := range test.order[1:] {
				if earlier := strings.LastIndex(opened, test.order[i]); earlier < 0 || strings.Index(opened, part) < earlier {
					t.Errorf("want %q after %q in:\n%s", part, test.order[i], opened)
				}
			}
			testnet.Must(t, Open(ctx, pods))
			if again := shell(t, test.show); again != opened {
				t.Errorf("a second call made:\n%s", again)
			}
			testnet.Must(t, errors.Join(EnsureTable(ctx, testnet.Network(), pods), Restore(ctx), RemoveTables(ctx)))
			if after := shell(t, test.show); after != before || strings.Contains(shell(t, "nft list tables"), "raftup") {
				t.Errorf("it was:\n%s\nand is:\n%s", before, shell(t, "nft list ruleset"))
			}
		})
	}
}
