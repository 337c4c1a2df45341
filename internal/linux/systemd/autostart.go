package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"

	"raftup.dev/raftup/internal/linux/disk"
)

const unitDir = "/etc/systemd/system"

// Autostart is the unit that starts one cluster at boot.
type Autostart struct {
	Cluster string
	// ID tells this cluster's unit from that of a namesake in another state folder.
	ID         string
	Home       string
	Executable string
}

func (a Autostart) unit() string { return "raftup-" + a.Cluster + ".service" }
func (a Autostart) path() string { return filepath.Join(unitDir, a.unit()) }
func (a Autostart) header() string {
	return "# Written by raftup for the cluster with id " + a.ID + ".\n"
}

// Unit is the unit file's text. It has nothing to stop: the cluster runs in a scope of its own.
func (a Autostart) Unit() string {
	// The shell only carries the path, since systemd refuses many characters in that of a program.
	return a.header() + fmt.Sprintf(`[Unit]
Description=Start the raftup cluster %[1]s
Wants=network-online.target
After=local-fs.target network-online.target

[Service]
Type=oneshot
Environment=%[2]s
ExecStart=:/bin/sh -c 'exec "$0" "$@"' %[3]s start --name %[1]s

[Install]
WantedBy=multi-user.target
`, a.Cluster, quote("RAFTUP_HOME="+a.Home), quote(a.Executable))
}

// quote makes one word of a unit file, in which nothing is expanded.
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "%", "%%") }

// Check fails if Install could not work.
func (a Autostart) Check() error {
	if !Running() {
		return errors.New("--autostart needs systemd, which is not running here: leave it out, and have `raftup start` run at boot")
	}
	if _, err := os.Lstat(a.path()); err == nil && !a.installed() {
		return fmt.Errorf("%s belongs to another cluster: choose another --name, or remove that unit", a.path())
	}
	return nil
}

func (a Autostart) installed() bool {
	text, _ := os.ReadFile(a.path())
	return bytes.HasPrefix(text, []byte(a.header()))
}

// Install writes and enables the unit.
func (a Autostart) Install(ctx context.Context) error {
	if err := disk.WriteFile(a.path(), []byte(a.Unit()), 0o644); err != nil {
		return err
	}
	return changeUnits(ctx, func(conn *dbus.Conn) error {
		_, _, err := conn.EnableUnitFilesContext(ctx, []string{a.unit()}, false, false)
		return err
	})
}

// Remove disables and deletes the unit, if it is this cluster's.
func (a Autostart) Remove(ctx context.Context) error {
	if !a.installed() {
		return nil
	}
	return changeUnits(ctx, func(conn *dbus.Conn) error {
		if _, err := conn.DisableUnitFilesContext(ctx, []string{a.unit()}, false); err != nil {
			return err
		}
		if err := os.Remove(a.path()); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func changeUnits(ctx context.Context, change func(*dbus.Conn) error) error {
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	if err := change(conn); err != nil {
		return fmt.Errorf("change the autostart unit: %w", err)
	}
	return conn.ReloadContext(ctx)
}
