package systemd

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// stopFirst has systemd run a command before it stops a scope, as it does when the
// machine shuts down. By itself it would signal all of the scope's processes at once.
func stopFirst(ctx context.Context, conn *dbus.Conn, scope string, command Command) error {
	unit := strings.TrimSuffix(scope, ".scope") + "-stop.service"
	// systemd refuses many characters in a program's path, and at a reload it mangles each $ of a transient unit.
	args := append([]string{"/usr/bin/env", "./" + filepath.Base(command.Args[0])}, command.Args[1:]...)
	type execCommand struct {
		Path          string
		Args          []string
		IgnoreFailure bool
	}
	if _, err := conn.StartTransientUnitContext(ctx, unit, "fail", []dbus.Property{
		dbus.PropDescription("Pods of " + scope),
		dbus.PropType("oneshot"),
		dbus.PropRemainAfterExit(true),
		dbus.PropBindsTo(scope),
		// What a unit starts after is stopped after it.
		dbus.PropAfter(scope, "local-fs.target", "remote-fs.target", "network.target", "network-online.target"),
		{Name: "WorkingDirectory", Value: godbus.MakeVariant(filepath.Dir(command.Args[0]))},
		{Name: "Environment", Value: godbus.MakeVariant(command.Environment)},
		{Name: "ExecStop", Value: godbus.MakeVariant([]execCommand{{args[0], args, true}})},
		// The pods' grace periods bound it.
		{Name: "TimeoutStopUSec", Value: godbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: godbus.MakeVariant("inactive-or-failed")},
	}, nil); err != nil {
		return fmt.Errorf("start %s: %w", unit, err)
	}
	return nil
}

// Command is a program for systemd to run.
type Command struct {
	// Args begins with the program's path.
	Args        []string
	Environment []string
}
