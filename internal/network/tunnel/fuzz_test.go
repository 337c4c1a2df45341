package tunnel

import (
	"net/netip"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzProbe wants silence without the token, and no answer that is longer than its probe or is itself answered.
func FuzzProbe(f *testing.F) {
	token, from := HubToken(&spec.Cluster{ID: "a"}), netip.MustParseAddr("127.0.0.1")
	fuzz.Check(f, 500, []string{string(token), string(token) + "padding", string(MachineToken(&spec.Cluster{ID: "a"}))}, func(t *testing.T, packet string) {
		answer := token.answer([]byte(packet), from)
		if (answer != nil) != strings.HasPrefix(packet, string(token)) || len(answer) > len(packet) || token.answer(answer, from) != nil {
			t.Fatalf("the answer is %q", answer)
		}
	})
}
