package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"raftup.dev/raftup/internal/state/release"
)

// call is one of raftup's own commands. It runs as a process of its own, which
// may start again in the user's namespace or as the cluster's release.
type call struct {
	args  []string
	stdin io.Reader
	// stdout is nil to drop what the command prints there.
	stdout io.Writer
}

func (s *session) run(ctx context.Context, c call) error {
	// The kernel sends Pdeathsig when the thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", c.args...)
	stderr := &errorKeeper{out: s.log()}
	cmd.Args[0], cmd.Stdin, cmd.Stdout, cmd.Stderr = release.Executable, c.stdin, c.stdout, stderr
	// A terminal sends the command its own Ctrl-C. Unlike a second one of those, a hang-up lets it clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGHUP}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	err := cmd.Run()
	if cause, explained := strings.CutPrefix(stderr.kept.String(), errorPrefix); err != nil && explained {
		return errors.New(strings.TrimSpace(cause))
	} else if err != nil {
		return fmt.Errorf("raftup %s: %w", c.args[0], err)
	}
	return nil
}

const errorPrefix = "error: "

// errorKeeper passes on whole lines of progress, and keeps the error that ends them for kind's own wording.
type errorKeeper struct {
	out  io.Writer
	kept bytes.Buffer
}

func (k *errorKeeper) Write(text []byte) (int, error) {
	k.kept.Write(text)
	for !bytes.HasPrefix(k.kept.Bytes(), []byte(errorPrefix)) {
		end := bytes.IndexByte(k.kept.Bytes(), '\n')
		if end < 0 {
			break
		}
		_, _ = k.out.Write(k.kept.Next(end + 1)) // The command goes on if nobody reads its progress.
	}
	return len(text), nil
}
