// Package systemd gives a cluster its own scope, and keeps the units that start clusters and nodes at boot.
package systemd

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"raftup.dev/raftup/internal/linux/userns"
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

func call(ctx context.Context, goal string, work func(*dbus.Conn) error) error {
	conn, err := dbus.NewConnection(func() (*godbus.Conn, error) { return dial(ctx) })
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	if err := work(conn); err != nil {
		return fmt.Errorf("%s: %w", goal, err)
	}
	return nil
}

// dial names the user as the host knows them, which the library's own way would not from inside their namespace.
func dial(ctx context.Context) (*godbus.Conn, error) {
	conn, err := godbus.Dial("unix:path="+ownManager().socket, godbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if err := conn.Auth([]godbus.Auth{godbus.AuthExternal(strconv.Itoa(userns.Self().UID))}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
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
