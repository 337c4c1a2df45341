package firewall

import (
	"errors"
	"net/netip"
	"os"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func onHost(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr("198.51.100.7"), port)
}

func TestJudgeGoesByEachKindOfFirewall(t *testing.T) {
	const likeUfw = `$t -P INPUT DROP; $t -N user; $t -A INPUT -i lo -j ACCEPT; $t -A INPUT -m addrtype --dst-type LOCAL -j user
		$t -A user -p tcp -m multiport --dports 80,443 -m comment --comment "the web" -j ACCEPT; $t -A user -p udp --dport 80 -j ACCEPT`
	shell(t, "ip link add lan0 type bridge")
	defer shell(t, "ip link delete lan0")
	for name, setUp := range map[string]string{
		"a policy":           `nft 'table inet own { chain in { type filter hook input priority 0; policy drop; iif lo accept; iif lan0 accept; th dport 80 accept; }; }'`,
		"one closed port":    `nft 'table ip own { chain in { type filter hook input priority 0; iif lo accept; th dport 81 reject; }; }'`,
		"opened for pods":    `nft 'table ip own { chain in { type filter hook input priority 0; policy drop; iifname raftup0 ip saddr 10.244.0.0/16 th dport 80 accept; }; }'`,
		"before routing":     `nft 'table ip own { chain early { type filter hook prerouting priority -300; iif != lo th dport 81 drop; }; }'`,
		"iptables' raw":      "for p in tcp udp; do iptables-nft -t raw -A PREROUTING ! -i lo -p $p -m multiport --dports 81,82 -j DROP; done",
		"iptables":           "t=iptables-nft; " + likeUfw,
		"iptables and a NAT": "t=iptables-nft; $t -t nat -A PREROUTING -p tcp --dport 80 -j DNAT --to-destination 192.0.2.9; " + likeUfw,
	} {
		t.Run(name, func(t *testing.T) {
			shell(t, setUp)
			defer shell(t, "nft flush ruleset")
			judge := NewJudge(testnet.Network())
			defer judge.Close()
			for _, protocol := range []spec.Protocol{spec.TCP, spec.UDP} {
				if open, closed := judge.Admits(t.Context(), protocol, onHost(80)), judge.Admits(t.Context(), protocol, onHost(81)); !open || closed {
					t.Errorf("over %s, it admits the open port: %t, and the closed one: %t", protocol, open, closed)
				}
			}
		})
	}
}

func TestJudgeFollowsChangesAndClosesWhatItCannotRead(t *testing.T) {
	defer shell(t, "nft flush ruleset")
	judge := NewJudge(testnet.Network())
	defer judge.Close()
	await := func(want bool) {
		t.Helper()
		testnet.Eventually(t, func() error {
			if judge.Admits(t.Context(), spec.TCP, onHost(80)) != want {
				return errors.New("the verdict has not changed")
			}
			return nil
		})
	}
	await(true)
	shell(t, "iptables-nft -A INPUT -p tcp --dport 80 -j DROP")
	await(false)
	shell(t, "iptables-nft -F")
	await(true)
	programs := t.TempDir()
	testnet.Must(t, os.Symlink("/bin/false", programs+"/nft"))
	path := os.Getenv("PATH")
	t.Setenv("PATH", programs+":"+path)
	await(false)
	t.Setenv("PATH", path)
	await(true)
}
