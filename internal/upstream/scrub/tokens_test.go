package scrub

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func token(subject string, signature byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"ES256"}`)) + "." + encode([]byte(`{"sub":"`+subject+`"}`)) + "." + strings.Repeat(string(signature), 86)
}

func TestOnlyTheSignaturesOfServiceAccountsAreVoided(t *testing.T) {
	const account = "system:serviceaccount:shop:robot"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	cut := func(at int) func(string) string {
		return func(token string) string {
			return "T stdout P " + token[:at] + "\nT stderr F between\nT stdout F " + token[at:] + "\n"
		}
	}
	for name, wrap := range map[string]func(string) string{
		"plain":             func(token string) string { return "Bearer " + token + "more, and " + token },
		"a printed Secret":  func(token string) string { return "token: " + encode(token) + "\n" },
		"a variable":        func(token string) string { return `{"value":"` + encode("Bearer "+token) + `"}` },
		"cut in its header": cut(5),
		"cut near its end":  cut(120),
	} {
		log := []byte(wrap(token(account, 's')))
		if want := wrap(token(account, 'x')); !voidTokensInLog(log) || string(log) != want {
			t.Errorf("%s: got %s, want %s", name, log, want)
		}
		log = []byte(wrap(token("alice", 's')))
		if voidTokensInLog(log) || string(log) != wrap(token("alice", 's')) {
			t.Errorf("%s: a token of the user's own has become %s", name, log)
		}
	}
}

func TestRotatedLogsAreScrubbed(t *testing.T) {
	const account = "system:serviceaccount:shop:robot"
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, token(account, 's'))
	must(t, err)
	must(t, packer.Close())
	path := filepath.Join(t.TempDir(), "0.log.gz")
	must(t, os.WriteFile(path, packed.Bytes(), 0o640))
	must(t, scrubPackedText(path, t.TempDir()))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	unpacker, err := gzip.NewReader(file)
	must(t, err)
	if got, err := io.ReadAll(unpacker); err != nil || string(got) != token(account, 'x') {
		t.Errorf("the log holds %q (%v)", got, err)
	}
}

// A pod can do this to its termination message.
func TestAFileLargerThanMemoryIsScrubbedAndKeepsItsHoles(t *testing.T) {
	const account = "system:serviceaccount:shop:robot"
	file, err := os.Create(filepath.Join(t.TempDir(), "message"))
	must(t, err)
	defer file.Close()
	_, err = file.Write(bytes.Repeat([]byte("\n"), window))
	must(t, err)
	places := []int64{0, window - overlap - 40, window - 40, 1 << 40}
	for _, at := range places {
		_, err := file.WriteAt([]byte(token(account, 's')), at)
		must(t, err)
	}
	_, err = scrubText(file.Name())
	must(t, err)
	for _, at := range places {
		got := make([]byte, len(token(account, 'x')))
		if _, err := file.ReadAt(got, at); err != nil || string(got) != token(account, 'x') {
			t.Errorf("at %d it holds %q (%v)", at, got, err)
		}
	}
	if hole, err := file.Seek(0, unix.SEEK_HOLE); err != nil || hole > 3*window {
		t.Errorf("its first hole is at %d (%v)", hole, err)
	}
}
