package systemd

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"raftup.dev/raftup/internal/linux/cgroup"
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

// SweepScope removes the cgroup of a cluster's scope that has ended. systemd tries that
// once, and gives up if a cgroup inside the scope is removed at the same moment.
func SweepScope(ctx context.Context, scope cgroup.Group) error {
	scope.Dirs = slices.DeleteFunc(slices.Clone(scope.Dirs), func(dir string) bool {
		isOurs, _ := filepath.Match("raftup-*.scope", filepath.Base(dir)) // The pattern is valid.
		_, err := os.Stat(dir)
		return !isOurs || err != nil
	})
	if len(scope.Dirs) == 0 || !GivesScopes() {
		return nil
	}
	unit := filepath.Base(scope.Dirs[0])
	return call(ctx, "remove what is left of "+unit, func(conn *dbus.Conn) error {
		// While it counts as running, systemd has yet to try, and watches the cgroup to learn of its end.
		running, err := conn.ListUnitsByPatternsContext(ctx, []string{"activating", "active", "deactivating"}, []string{unit})
		if err != nil || len(running) > 0 {
			return err
		}
		return scope.Remove(ctx)
	})
}
