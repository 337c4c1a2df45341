package harness

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// Background is a program that runs until the test ends.
type Background struct {
	*exec.Cmd
	stdout, stderr string
}

// StartBackground runs a program in the background. If the test fails, the end of its stderr is logged.
func StartBackground(t testing.TB, cmd *exec.Cmd) *Background {
	t.Helper()
	newFile := func() *os.File {
		file, err := os.CreateTemp(Scratch(), "output-")
		Must(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	stdout, stderr := newFile(), newFile()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	Must(t, cmd.Start())
	program := &Background{Cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name()}
	t.Cleanup(func() {
		_ = program.Stop(syscall.SIGKILL)
		if log := program.Log(); t.Failed() {
			t.Logf("%s:\n%s", cmd, log[max(0, len(log)-1500):])
		}
	})
	return program
}

// Printed is its stdout so far.
func (b *Background) Printed() string {
	data, _ := os.ReadFile(b.stdout)
	return string(data)
}

// Log is its stderr so far.
func (b *Background) Log() string {
	data, _ := os.ReadFile(b.stderr)
	return string(data)
}

// Stop sends a signal and waits for the program to end.
func (b *Background) Stop(signal syscall.Signal) error {
	return errors.Join(b.Process.Signal(signal), b.Wait())
}
