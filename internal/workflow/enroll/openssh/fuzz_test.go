package openssh

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzLoginScripts wants nothing that they print to be taken for the script's output.
func FuzzLoginScripts(f *testing.F) {
	const marker = "RANDOM"
	fuzz.Check(f, 500, []string{"Welcome\r\nLast login: never", strings.Repeat("=", 4096)}, func(t *testing.T, printed string) {
		if strings.Contains(printed, marker) || len(printed) >= maxOutput-1 {
			return
		}
		s := &Script{Output: bufio.NewReader(strings.NewReader(printed + "\n" + marker + "\noutput\n"))}
		found := s.skipPast(marker)
		if rest, _ := io.ReadAll(s.Output); !found || string(rest) != "output\n" {
			t.Fatalf("got %v and %q", found, rest)
		}
	})
}

// FuzzComplaints wants one harmless line from whatever a server makes ssh say, and no question about a key that has changed.
func FuzzComplaints(f *testing.F) {
	fuzz.Check(f, 500, []string{
		"me@gpu-01: Permission denied (publickey).\r\n", "kex_exchange_identification: read: Connection reset by peer\n",
		"@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\nOffending ED25519 key in known_hosts:3\nHost key verification failed.\n",
	}, func(t *testing.T, stderr string) {
		var kept lastBytes
		fmt.Fprint(&kept, stderr)
		failure := &loginError{kept.String()}
		if text := failure.Error(); fuzz.Steers(text) || strings.Contains(text, "\n") || failure.keyChanged() && strings.HasPrefix(text, "the host key is unknown") {
			t.Fatalf("got %q", text)
		}
	})
}
