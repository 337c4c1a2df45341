package kube

import (
	"regexp"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzNodeRule wants a rule to match whole names only.
func FuzzNodeRule(f *testing.F) {
	fuzz.Check(f, 1000, []string{"worker-(.*)=gpu${1}", "w|(1)|(2)=a", "w)|(1=a", `\Qworker=a`}, func(t *testing.T, input string) {
		rule, err := ParseNodeRule(input)
		if err != nil {
			return
		}
		pattern, _, _ := strings.Cut(input, "=")
		if _, err := regexp.Compile(pattern); err != nil {
			t.Fatalf("accepted a broken pattern: %v", err)
		}
		if found := rule.pattern.FindStringIndex("worker-1"); found != nil && found[1]-found[0] != len("worker-1") {
			t.Fatalf("it matches at %v", found)
		}
	})
}
