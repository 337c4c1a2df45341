package systemd

import (
	"context"
	"fmt"
	"math"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// MoveToScope moves a process into a new scope whose cgroups are its own to
// manage, where it outlives the caller's login. Unlike a service, a scope
// leaves the process in the caller's namespaces. Whenever the scope ends, shutdown is run first.
func MoveToScope(ctx context.Context, cluster string, pid int, shutdown Command) error {
	unit := fmt.Sprintf("raftup-%s-%d.scope", cluster, pid)
	return call(ctx, "start "+unit, func(conn *dbus.Conn) error {
		if err := awaitJob(ctx, unit, func(result chan<- string) (int, error) {
			return conn.StartTransientUnitContext(ctx, unit, "fail", []dbus.Property{
				dbus.PropDescription("raftup cluster " + cluster),
				dbus.PropPids(uint32(pid)),
				{Name: "Delegate", Value: godbus.MakeVariant(true)},
				{Name: "TasksMax", Value: godbus.MakeVariant(uint64(math.MaxUint64))},
				{Name: "CollectMode", Value: godbus.MakeVariant("inactive-or-failed")},
			}, result)
		}); err != nil {
			return err
		}
		return stopFirst(ctx, conn, unit, shutdown)
	})
}
