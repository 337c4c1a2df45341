package resolver

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
)

func TestPodsGetOnlyResolversThatTheyCanReach(t *testing.T) {
	usual, resolved := filepath.Join(t.TempDir(), "usual"), filepath.Join(t.TempDir(), "resolved")
	testnet.Must(t, os.WriteFile(resolved, []byte("nameserver fe80::1\nnameserver 192.0.2.53\n"), 0o600))
	for content, want := range map[string]string{
		"nameserver 127.0.0.53\noptions edns0\n": "[192.0.2.53]",
		"":                                       "[192.0.2.53]",
		"nameserver ::1\nnameserver 192.0.2.1\nnameserver 192.0.2.2\nnameserver 192.0.2.3\nnameserver 192.0.2.4\n": "[192.0.2.1 192.0.2.2 192.0.2.3]",
	} {
		testnet.Must(t, os.WriteFile(usual, []byte(content), 0o600))
		if got := fmt.Sprint(ForPods(usual, resolved)); got != want {
			t.Errorf("%q gives %s, want %s", content, got, want)
		}
	}
	if got := ForPods(usual + "-missing"); got != nil {
		t.Errorf("a machine with no resolver gives %v", got)
	}
}
