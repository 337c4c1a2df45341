package plugin

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzParameters wants only modes and ids that chmod and chown take as they are.
func FuzzParameters(f *testing.F) {
	fuzz.Check(f, 500, []string{"mode=0750\nuid=1000\ngid=2147483647", "mode=7777"}, func(t *testing.T, input string) {
		parameters := map[string]string{}
		for line := range strings.SplitSeq(input, "\n") {
			key, value, _ := strings.Cut(line, "=")
			parameters[key] = value
		}
		root, err := parseRoot(parameters, 0o700)
		_, hasUID := parameters["uid"]
		_, hasGID := parameters["gid"]
		if err == nil && (root.Mode > 0o7777 || (int32(root.UID) >= 0) != hasUID || (int32(root.GID) >= 0) != hasGID) {
			t.Fatalf("got %+v", root)
		}
	})
}

// FuzzCreateReply wants an absolute path and about the size that was asked for, or else a harmless error.
func FuzzCreateReply(f *testing.F) {
	var vol Volume
	vol.MinBytes, vol.MaxBytes = 1000, 2000
	fuzz.Check(f, 500, []string{`{"path": "/srv/a", "bytes": 1500}`, `{"path": "a\u001b"}`}, func(t *testing.T, reply string) {
		var storage Storage
		if json.Unmarshal([]byte(reply), &storage) != nil {
			return
		}
		if err := checkStorage(vol, storage); err != nil {
			if fuzz.Steers(err.Error()) {
				t.Fatalf("got %q", err)
			}
		} else if !filepath.IsAbs(storage.Path) || fuzz.Steers(storage.Path) || storage.Bytes != 0 && (storage.Bytes < 900 || storage.Bytes > 2200) {
			t.Fatalf("accepted %+v", storage)
		}
	})
}
