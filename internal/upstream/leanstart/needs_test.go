package leanstart

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const list = `raftup.dev/raftup/cmd/raftup crypto/sha256 example.com/cli example.com/etcd example.com/locks gopkg.in/yaml.v3 raftup.dev/raftup/internal/upstream/programs/etcd
raftup.dev/raftup/internal/cli example.com/cli
raftup.dev/raftup/internal/linux/process example.com/locks
raftup.dev/raftup/internal/upstream/programs/etcd example.com/etcd gopkg.in/yaml.v3
`

func TestOnlyOtherProgramsPackagesAreUnused(t *testing.T) {
	for _, c := range []struct {
		program, function string
		unused            bool
	}{
		{"etcd", "example.com/cli.init", true},
		{"etcd", "example.com/cli.init.12", true},
		{"etcd", "example.com/etcd.init.0", false},
		{"etcd", "gopkg.in/yaml%2ev3.init", false},
		{"etcd", "raftup.dev/raftup/internal/upstream/programs/etcd.init", false},
		{"etcd", "example.com/locks.init", false},
		{"raftup", "gopkg.in/yaml%2ev3.init", true},
		{"renamed", "example.com/cli.init", false},
		{"renamed", "example.com/etcd.init", true},
		// Whatever is in doubt runs.
		{"raftup", "crypto/sha256.init.0", false},
		{"raftup", "example.com/unlisted.init", false},
		{"raftup", "example.com/etcd.Inlined", false},
		{"raftup", "main.init", false},
		{"raftup", "", false},
	} {
		if got := needsOf(list, c.program).unused(c.function); got != c.unused {
			t.Errorf("in %s, %q is unused: %t, want %t", c.program, c.function, got, c.unused)
		}
	}
}

func TestTheNeedlessPackageInitialisesOnlyItsDummyHash(t *testing.T) {
	listed, err := exec.Command("go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, needless).Output()
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for path := range strings.Lines(string(listed)) {
		text, err := os.ReadFile(strings.TrimSpace(path))
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, regexp.MustCompile(`(?m)^(var|func init\().*`).FindAllString(string(text), -1)...)
	}
	if len(found) != 1 || !strings.HasPrefix(found[0], "var passHashEmpty,") {
		t.Errorf("%s is never initialised, and has %q", needless, found)
	}
}
