package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/printable"
)

const (
	// maxOutput bounds what is kept of each of a plugin's two streams.
	maxOutput  = 64 << 10
	maxMessage = 500
)

// run calls an external plugin and returns what it printed.
func run(ctx context.Context, path, operation string, limit time.Duration, env []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout, stderr tail
	command := exec.CommandContext(ctx, path, operation)
	command.Env = append(env, "DHV_OPERATION="+operation)
	command.Dir = filepath.Dir(path)
	command.Stdout, command.Stderr = &stdout, &stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	// A daemon that the plugin leaves, as for FUSE, may keep the streams open.
	command.WaitDelay = time.Second

	// The death signal is tied to the thread that started the process.
	runtime.LockOSThread()
	err := command.Run()
	runtime.UnlockOSThread()

	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		if stdout.cut && operation != "delete" {
			return nil, fmt.Errorf("%s printed more than %d KiB", operation, maxOutput>>10)
		}
		return stdout.data, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not finish within %s and was killed", operation, limit)
	}
	var reply struct {
		Error string `json:"error"`
	}
	_ = json.Unmarshal(stdout.data, &reply) // The reply is optional.
	lastWords := string(stderr.data[max(0, len(stderr.data)-maxMessage):])
	return nil, fmt.Errorf("%s failed (%w): %s", operation, err, printable.Brief(cmp.Or(reply.Error, lastWords, "it gave no reason"), maxMessage))
}

// tail keeps the last maxOutput bytes written to it.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.data = append(t.data, data...)
	if extra := len(t.data) - maxOutput; extra > 0 {
		t.data, t.cut = t.data[:copy(t.data, t.data[extra:])], true
	}
	return len(data), nil
}
