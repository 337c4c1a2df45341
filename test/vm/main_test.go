// Package vm tests raftup on a machine like its users': Debian with systemd and cgroup v2.
package vm

import (
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// patience allows for a guest that is emulated on a slow machine.
const patience = 15 * time.Minute

// keeperID is for a shell, and finds the keeper of any release.
const keeperID = `$(pgrep -of "^[^ ]+ keeper")`

// eventually runs a command until it succeeds and prints want.
func eventually(t *testing.T, want string, run func() harness.Result) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(3 * time.Second) {
		result := run()
		if result.Code == 0 && harness.Contains(result.Stdout, want) == nil {
			return
		} else if time.Since(began) > patience {
			t.Fatalf("waited for %q, but %s", want, result)
		}
	}
}

type step struct {
	name string
	run  func(*testing.T)
}

// runSteps stops at the first step that fails, since each builds on those before.
func runSteps(t *testing.T, steps ...step) {
	for _, step := range steps {
		if !t.Run(step.name, step.run) {
			t.FailNow()
		}
	}
}
