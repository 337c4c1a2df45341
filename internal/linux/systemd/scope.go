// Package systemd gives a cluster its own scope, and starts it at boot.
package systemd

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// Running reports whether systemd is pid 1 of this PID namespace. In another
// namespace it would take our pids for those of other processes.
func Running() bool {
	name, _ := os.ReadFile("/proc/1/comm")
	_, err := os.Stat("/run/systemd/system")
	return err == nil && strings.TrimSpace(string(name)) == "systemd"
}

// MoveToScope moves a process into a new scope whose cgroups are its own to
// manage, where it outlives the caller's login. Unlike a service, a scope
// leaves the process in the caller's namespaces. Whenever the scope ends, shutdown is run first.
func MoveToScope(ctx context.Context, cluster string, pid int, shutdown Command) error {
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	unit := fmt.Sprintf("raftup-%s-%d.scope", cluster, pid)
	result := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, unit, "fail", []dbus.Property{
		dbus.PropDescription("raftup cluster " + cluster),
		dbus.PropPids(uint32(pid)),
		{Name: "Delegate", Value: godbus.MakeVariant(true)},
		{Name: "TasksMax", Value: godbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: godbus.MakeVariant("inactive-or-failed")},
	}, result); err != nil {
		return fmt.Errorf("start %s: %w", unit, err)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("start %s: the job's result is %q: see `journalctl -u %s`", unit, outcome, unit)
		}
		return stopFirst(ctx, conn, unit, shutdown)
	}
}
