package scrub

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzLog wants a token to be found after any text, wherever containerd cuts its line, and the log to keep its lines.
func FuzzLog(f *testing.F) {
	whole := token("system:serviceaccount:shop:robot", 's')
	fuzz.Check(f, 1000, []string{
		"T stdout F started\n", "T stdout P " + whole[:40] + "\nT stderr P a", `{"value":"` + base64.StdEncoding.EncodeToString([]byte(whole)) + `"}`,
	}, func(t *testing.T, before string) {
		cut := len(before) % len(whole)
		lines := func(token string) string {
			return "\nT stdout P Bearer " + token[:cut] + "\nT stdout F " + token[cut:] + "\n"
		}
		log := []byte(before + lines(whole))
		found := voidTokensInLog(log)
		if want := lines(token("system:serviceaccount:shop:robot", 'x')); !found || string(log[len(before):]) != want || bytes.Count(log, []byte("\n")) != strings.Count(before+want, "\n") {
			t.Fatalf("got %q", log)
		}
	})
}
