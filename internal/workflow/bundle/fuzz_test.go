package bundle

import (
	"fmt"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzKnownSecret wants no part of a Secret's value to be left, whatever else it looks like.
func FuzzKnownSecret(f *testing.F) {
	r := newRedactor()
	fuzz.Check(f, 500, []string{"hunter2", "correct horse", `a&b"c`, "postgres://me:pw@db/a?token=b c"}, func(t *testing.T, middle string) {
		secret := "FIRST" + middle + "LAST"
		r.learn([][]byte{[]byte(secret)})
		for _, line := range []string{"said %s\n", "password=%s\n", `{"token": "%s"}`, "Bearer %s\n", "https://me:%s@a.test/\n"} {
			if got := string(r.redact(fmt.Appendf(nil, line, secret))); strings.Contains(got, "FIRST") || strings.Contains(got, "LAST") {
				t.Errorf("got %q", got)
			}
		}
	})
}

// FuzzLog wants neither the text before a credential nor a Secret that is a common word to hide it from the patterns.
func FuzzLog(f *testing.F) {
	r := newRedactor()
	r.learn([][]byte{[]byte("password"), []byte("Bearer"), []byte("PRIVATE")})
	fuzz.Check(f, 500, []string{"I0102 started", `password="a" Bearer abcdefghi https://a:b@c`, "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"}, func(t *testing.T, before string) {
		for _, credential := range []string{
			"password=UNKNOWN", "Bearer UNKNOWN123", "https://me:UNKNOWN@a.test", "?sig=UNKNOWN", "eyJabcdefgh.abcdefgh.UNKNOWN",
			"-----BEGIN EC PRIVATE KEY-----\nUNKNOWN\n-----END EC PRIVATE KEY-----",
		} {
			got := string(r.redact([]byte(before + "\n: " + credential + "\nthe end")))
			if !strings.Contains(before, "UNKNOWN") && strings.Contains(got, "UNKNOWN") || !strings.HasSuffix(got, "\nthe end") {
				t.Errorf("got %q", got)
			}
		}
	})
}
