package registry

import (
	"net/url"
	"strings"
	"testing"

	"github.com/distribution/reference"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzPull wants a request to name one object, and a digest, which becomes a file's name, to be sound.
func FuzzPull(f *testing.F) {
	sum := "sha256:" + strings.Repeat("ab", 32)
	fuzz.Check(f, 2000, []string{
		"/v2/library/app/manifests/1.0?ns=docker.io", "/v2/a/b/blobs/" + sum + "?ns=localhost:5001", "/v2/a/manifests/" + sum + "?ns=[::1]:5000",
	}, func(t *testing.T, input string) {
		address, err := url.ParseRequestURI(input)
		if err != nil {
			return
		}
		wanted, err := parsePull(address)
		if err != nil {
			return
		}
		named, byDigest := wanted.name.(reference.Digested)
		if _, byTag := wanted.name.(reference.Tagged); byTag == byDigest || !byDigest && (!wanted.manifest || wanted.digest != "") {
			t.Fatalf("got %+v", wanted)
		}
		if byDigest && (named.Digest() != wanted.digest || wanted.digest.Validate() != nil) {
			t.Fatalf("%s has the digest %q", named, wanted.digest)
		}
	})
}
