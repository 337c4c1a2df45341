package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Autostart is the unit that starts one cluster at boot.
type Autostart struct {
	Cluster string
	// ID tells this cluster's unit from that of a namesake in another state folder.
	ID         string
	Home       string
	Executable string
	// Variables have the form NAME=VALUE. Every user can read them.
	Variables []string
}

func (a Autostart) unit() Unit { return Unit("raftup-" + a.Cluster + ".service") }

func (a Autostart) header() string {
	return "# Written by raftup for the cluster with id " + a.ID + ".\n"
}

// Text is the unit's file. It has nothing to stop: the cluster runs in a scope of its own.
func (a Autostart) Text() string {
	environment := quote("RAFTUP_HOME=" + a.Home)
	for _, variable := range a.Variables {
		environment += " " + quote(variable)
	}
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
WantedBy=%[4]s
`, a.Cluster, environment, quote(a.Executable), ownManager().target)
}

// quote makes one word of a unit file, in which nothing is expanded.
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "%", "%%") }

// Check fails if Install could not work.
func (a Autostart) Check() error {
	if !GivesScopes() {
		return errors.New("--autostart needs systemd, which is not running here for this user: leave it out, and have `raftup start` run at boot")
	}
	if _, err := os.Lstat(a.unit().Path()); err == nil && !a.installed() {
		return fmt.Errorf("%s belongs to another cluster: choose another --name, or remove that unit", a.unit().Path())
	}
	return nil
}

func (a Autostart) installed() bool {
	text, _ := os.ReadFile(a.unit().Path())
	return bytes.HasPrefix(text, []byte(a.header()))
}

// Install writes and enables the unit.
func (a Autostart) Install(ctx context.Context) error { return a.unit().Install(ctx, a.Text()) }

// Remove disables and deletes the unit, if it is this cluster's.
func (a Autostart) Remove(ctx context.Context) error {
	if !a.installed() {
		return nil
	}
	return a.unit().Remove(ctx)
}
