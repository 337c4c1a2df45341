package process

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// replaceGrace is short, since an API server would wait a minute for its watches to end.
const replaceGrace = 3 * time.Second

func (r Record) plannedFile() string { return filepath.Join(r.RunDir, r.Name+".planned") }

// Replace ends the program if it runs. Its supervisor starts it again at once, and counts no crash.
func (r Record) Replace(ctx context.Context) error {
	handle, err := r.Open()
	if errors.Is(err, ErrNotRunning) {
		return nil
	} else if err != nil {
		return err
	}
	defer handle.Close()
	_ = os.WriteFile(r.plannedFile(), nil, 0o600) // On a full disk, it counts as a crash.
	defer time.AfterFunc(replaceGrace, func() { _ = handle.Signal(syscall.SIGKILL) }).Stop()
	if err := handle.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return handle.Wait(ctx)
}

// wasReplaced holds once for each call of Replace.
func (r Record) wasReplaced() bool { return os.Remove(r.plannedFile()) == nil }
