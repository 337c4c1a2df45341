package systemd

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/coreos/go-systemd/v22/dbus"

	"raftup.dev/raftup/internal/linux/disk"
)

// Unit is the name of a service whose file raftup writes.
type Unit string

// Path is the unit's file.
func (u Unit) Path() string { return filepath.Join(ownManager().unitDir, string(u)) }

// Enabled reports whether it is installed, and starts at boot.
func (u Unit) Enabled() bool {
	_, err := os.Stat(filepath.Join(ownManager().wantsDir(), string(u)))
	return err == nil
}

func (u Unit) installed() bool {
	_, err := os.Lstat(u.Path())
	return err == nil
}

// Install writes and enables the unit.
func (u Unit) Install(ctx context.Context, text string) error {
	if err := disk.WriteFile(u.Path(), []byte(text), 0o644); err != nil {
		return err
	}
	return call(ctx, "enable "+string(u), func(conn *dbus.Conn) error {
		_, links, err := conn.EnableUnitFilesContext(ctx, []string{u.Path()}, false, false)
		if err != nil {
			return err
		}
		for _, link := range links {
			folder := filepath.Dir(link.Filename)
			err = errors.Join(err, disk.Sync(folder), disk.Sync(filepath.Dir(folder)))
		}
		return errors.Join(err, conn.ReloadContext(ctx))
	})
}

// Remove disables and deletes the unit, if it is there. It does not stop it.
func (u Unit) Remove(ctx context.Context) error {
	if !u.installed() {
		return nil
	}
	return call(ctx, "remove "+string(u), func(conn *dbus.Conn) error {
		if _, err := conn.DisableUnitFilesContext(ctx, []string{string(u)}, false); err != nil {
			return err
		}
		_ = disk.Sync(ownManager().wantsDir())          // systemd removes the folder with its last link.
		_ = conn.ResetFailedUnitContext(ctx, string(u)) // It is refused unless the unit has failed.
		if err := disk.RemoveFile(u.Path()); err != nil {
			return err
		}
		return conn.ReloadContext(ctx)
	})
}

// Restart also starts a unit that is stopped.
func (u Unit) Restart(ctx context.Context) error {
	return call(ctx, "restart "+string(u), func(conn *dbus.Conn) error {
		return awaitJob(ctx, string(u), func(result chan<- string) (int, error) {
			return conn.RestartUnitContext(ctx, string(u), "replace", result)
		})
	})
}

// Stop stops the unit, if it is there.
func (u Unit) Stop(ctx context.Context) error {
	if !u.installed() {
		return nil
	}
	return call(ctx, "stop "+string(u), func(conn *dbus.Conn) error {
		return awaitJob(ctx, string(u), func(result chan<- string) (int, error) {
			return conn.StopUnitContext(ctx, string(u), "replace", result)
		})
	})
}

// Restarts counts how often systemd has started the unit again by itself.
func (u Unit) Restarts(ctx context.Context) (count int, err error) {
	err = call(ctx, "ask about "+string(u), func(conn *dbus.Conn) error {
		property, err := conn.GetServicePropertyContext(ctx, string(u), "NRestarts")
		if err != nil {
			return err
		}
		return property.Value.Store(&count)
	})
	return count, err
}
