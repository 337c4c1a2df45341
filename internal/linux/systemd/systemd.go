// Package systemd gives a cluster its own scope, and keeps the units that start clusters and nodes at boot.
package systemd

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"
)

// Running reports whether systemd is pid 1 of this PID namespace. In another
// namespace it would take our pids for those of other processes.
func Running() bool {
	name, _ := os.ReadFile("/proc/1/comm")
	_, err := os.Stat("/run/systemd/system")
	return err == nil && strings.TrimSpace(string(name)) == "systemd"
}

// GoingDown reports whether the machine is shutting down.
func GoingDown(ctx context.Context) (down bool, err error) {
	err = call(ctx, "ask for the machine's state", func(conn *dbus.Conn) error {
		state, err := conn.SystemStateContext(ctx)
		down = err == nil && state.Value.Value() == "stopping"
		return err
	})
	return down, err
}

// call uses systemd's own socket, which needs no D-Bus daemon and answers to the very end of a shutdown.
func call(ctx context.Context, goal string, work func(*dbus.Conn) error) error {
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	if err := work(conn); err != nil {
		return fmt.Errorf("%s: %w", goal, err)
	}
	return nil
}

func awaitJob(ctx context.Context, unit string, begin func(result chan<- string) (int, error)) error {
	result := make(chan string, 1)
	if _, err := begin(result); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("the job's result is %q: see `journalctl -u %s`", outcome, unit)
		}
		return nil
	}
}
