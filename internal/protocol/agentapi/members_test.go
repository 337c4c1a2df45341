package agentapi

import (
	"fmt"
	"strings"
	"testing"
)

func TestRemovalKeepsTheQuorum(t *testing.T) {
	// A - marks a member that is down, and a ? a learner. It is always "a" that goes.
	for standing, refusal := range map[string]string{
		"a b c": "", "a- b c": "", "a b": "", "a? b c-": "", "a b c d e-": "",
		"a b c-": "c does not answer", "a b c d- e-": "d and e", "a": "only voting member", "a b?": "only voting member", "a b c- d?": "quorum",
	} {
		var members []Member
		for word := range strings.FieldsSeq(standing) {
			members = append(members, Member{Name: word[:1], Healthy: word[1:] != "-", Learner: word[1:] == "?"})
		}
		if err := CheckRemoval(members, "a"); (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s: got %v, want %q", standing, err, refusal)
		}
	}
}
