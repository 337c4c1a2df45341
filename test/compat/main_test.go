// Package compat holds today's raftup to what release 0.1.0 wrote and printed.
//
// The tests whose names begin with TestLive run that release itself, and the others read its recordings.
package compat

import (
	"flag"
	"os/exec"
	"testing"

	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/test/harness"
)

const earlierVersion = "0.1.0"

var earlierPath = flag.String("earlier", "", "the executable of release "+earlierVersion)

func TestMain(m *testing.M) { harness.Main(m) }

// raftup is the path of an executable.
type raftup string

func today() raftup { return raftup(harness.Executable()) }

func earlier(t *testing.T) raftup {
	if *earlierPath == "" {
		t.Fatal("this test needs -earlier: run `make test-compat`")
	}
	if got := harness.DecodeJSON[release.Versions](t, harness.Run(exec.Command(*earlierPath, "version", "-o", "json"))).Raftup; got != earlierVersion {
		t.Fatalf("%s is release %s, want %s", *earlierPath, got, earlierVersion)
	}
	return raftup(*earlierPath)
}

// run runs one of the harness's commands with this executable.
func (r raftup) run(cmd *exec.Cmd) harness.Result {
	return harness.Run(harness.With(string(r), cmd))
}
