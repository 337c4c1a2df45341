package kubeconfig

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzEdit wants a user's file to be refused and left alone, or to mean the same after a cluster has come and gone.
func FuzzEdit(f *testing.F) {
	file := spec.KubeconfigFile{Path: filepath.Join(f.TempDir(), "config"), UID: os.Geteuid()}
	entry := Entry{Name: "raftup-fuzzed", Server: "https://127.0.0.1:1", CA: []byte("ca")}
	fuzz.Check(f, 400, []string{`apiVersion: v1
kind: Config
current-context: work
clusters:
- {name: work, cluster: {server: "https://work.test", certificate-authority: ca.pem, extensions: [{name: a, extension: {b: 1}}]}}
users:
- {name: me, user: {token: "007", exec: {apiVersion: client.authentication.k8s.io/v1, command: login, args: [a], interactiveMode: Never}}}
contexts:
- {name: work, context: {cluster: work, user: me, namespace: team}}
`, `{"apiVersion": "v1", "kind": "Config", "clusters": null}`, "# empty\n"}, func(t *testing.T, input string) {
		if err := os.WriteFile(file.Path, []byte(input), 0o600); err != nil {
			t.Fatal(err)
		}
		before, _ := load(file.Path)
		if err := Merge(file, entry, false); err != nil {
			if now, _ := os.ReadFile(file.Path); string(now) != input {
				t.Fatalf("it was refused (%v), but is now %q", err, now)
			}
			return
		}
		err := Remove(file, entry)
		if after, loadErr := load(file.Path); err != nil || loadErr != nil || !equality.Semantic.DeepEqual(before, after) {
			now, _ := os.ReadFile(file.Path)
			t.Fatalf("it is now (%v, %v):\n%s", err, loadErr, now)
		}
	})
}
