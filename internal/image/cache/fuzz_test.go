package cache

import (
	"encoding/pem"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzRefusal wants one short and harmless line from whatever a registry says.
func FuzzRefusal(f *testing.F) {
	fuzz.Check(f, 1000, []string{
		`{"errors": [{"code": "DENIED", "message": "no\u001b", "detail": {"a": 1}}, {"code": "TOOMANYREQUESTS"}]}`, "rate limit\nexceeded", "<html>proxy</html>",
	}, func(t *testing.T, body string) {
		if text := refusalOf(http.StatusForbidden, []byte(body)).Error(); fuzz.Steers(text) || strings.Contains(text, "\n") || len(text) > 600 {
			t.Fatalf("got %q", text)
		}
	})
}

// FuzzRetryAfter wants no number of seconds to wrap around into a short wait.
func FuzzRetryAfter(f *testing.F) {
	fuzz.Check(f, 300, []string{"120", "9223372037", "Fri, 02 Jan 2026 03:04:05 GMT"}, func(t *testing.T, value string) {
		wait := retryAfter(http.Header{"Retry-After": {value}})
		if seconds, err := strconv.ParseUint(value, 10, 64); err == nil && wait < time.Duration(min(seconds, 1e9))*time.Second {
			t.Fatalf("got %s", wait)
		}
	})
}

// FuzzCAFile wants only certificates to be carried to other computers.
func FuzzCAFile(f *testing.F) {
	block := func(kind string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(kind)}))
	}
	fuzz.Check(f, 500, []string{block("CERTIFICATE") + block("PRIVATE KEY") + "# another\n" + block("CERTIFICATE")}, func(t *testing.T, file string) {
		carried := certificatesIn([]byte(file))
		if certificatesIn([]byte(carried)) != carried || strings.Contains(carried, "\n-----BEGIN PRIVATE KEY-----\n") {
			t.Fatalf("got %q", carried)
		}
	})
}
