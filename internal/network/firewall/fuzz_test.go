package firewall

import (
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzRuleComment wants the comment on an owner's rule to have no say in whether the rule drops everything.
func FuzzRuleComment(f *testing.F) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`) // As iptables lists it.
	fuzz.Check(f, 500, []string{"the rest", `drop "the rest"`, `a" -j DROP b\`}, func(t *testing.T, comment string) {
		start := `-m comment --comment "` + escape.Replace(comment) + `" -j `
		for target, want := range map[string]bool{"DROP": true, "REJECT --reject-with tcp-reset": true, "refuse": true, "ACCEPT": false} {
			if iptablesDropsAll("-N refuse\n-A refuse -j REJECT\n", start+target+"\n") != want {
				t.Errorf("%s: want %v", target, want)
			}
		}
	})
}
