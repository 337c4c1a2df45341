package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Patience is how long Eventually waits. It is long, for the sake of loaded machines.
const Patience = 2 * time.Minute

// Result is what a command did.
type Result struct {
	Stdout, Stderr string
	Code           int
	command        string
}

func (r Result) String() string {
	return fmt.Sprintf("`%s` exited with %d:\n%s%s", r.command, r.Code, r.Stdout, r.Stderr)
}

// Err is nil if the command succeeded.
func (r Result) Err() error {
	if r.Code != 0 {
		return errors.New(r.String())
	}
	return nil
}

// OK ends the test unless the command succeeded, and returns its trimmed output.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	Must(t, r.Err())
	return strings.TrimSpace(r.Stdout)
}

// Fails ends the test unless the command failed with each of the texts on stderr.
func (r Result) Fails(t testing.TB, texts ...string) {
	t.Helper()
	if r.Code == 0 {
		t.Fatalf("want a failure, but %s", r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			t.Fatalf("want %q on stderr, but %s", text, r)
		}
	}
}

// Command prepares a run of raftup, for a test that sets its input or environment, or signals it.
func Command(args ...string) *exec.Cmd {
	if Caller == nil {
		return exec.Command(Executable(), args...)
	}
	return Caller.Run(Executable(), args...)
}

// Caller is whom Command runs raftup as, in their default state folder, or nil for the tests' own user.
var Caller *Account

// Run runs any command to its end.
func Run(cmd *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode(), command: strings.Join(cmd.Args, " ")}
}

// Raftup runs raftup.
func Raftup(args ...string) Result { return Run(Command(args...)) }

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually ends the test unless check passes within Patience.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(min(20*time.Millisecond+time.Since(began)/20, time.Second)) {
		err := check()
		if err == nil {
			return
		} else if time.Since(began) > Patience {
			t.Fatalf("waited %s for %s: %v", Patience, what, err)
		}
	}
}

// Contains is an error unless text holds want.
func Contains(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("want %q in %q", want, text)
	}
	return nil
}
