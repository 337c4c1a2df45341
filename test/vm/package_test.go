package vm

import (
	"fmt"
	"testing"

	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/test/harness"
)

const (
	earlierVersion = "0.1.0"
	// keeperVersion asks the executable that the cluster's keeper runs.
	keeperVersion = "sudo sh -c '/proc/" + keeperID + "/exe version'"
)

// packaged is the guest, with a cluster that the earlier release's package made.
type packaged struct {
	*guest
	version string
}

func TestUpgradeFromTheEarlierPackage(t *testing.T) {
	p := packaged{bootGuest(t, amd64), harness.DecodeJSON[release.Versions](t, harness.Raftup("version", "-o", "json")).Raftup}
	runSteps(t,
		step{"the earlier release", p.create},
		step{"install", p.install},
		step{"upgrade", p.upgrade},
		step{"reboot", p.survivesReboot},
		step{"a crash", p.sweepsItsScope},
		step{"remove", p.remove},
	)
}

func (p packaged) create(t *testing.T) {
	p.run(t, "sudo dpkg --install /mnt/raftup_"+earlierVersion+"_amd64.deb")
	p.run(t, "sudo raftup create --autostart --port 80:30080 --disable metrics-server && sudo raftup load-image /mnt/busybox.tar")
	p.write(t, "/tmp/files.yaml", fmt.Sprintf(keeperPod, harness.Busybox))
	p.run(t, "raftup kubectl apply -f /tmp/files.yaml")
	p.await(t, fetchLog, "started")
}

func (p packaged) install(t *testing.T) {
	p.run(t, "sudo dpkg --install /mnt/raftup_"+p.version+"_amd64.deb && dpkg --verify raftup")
	harness.Must(t, harness.Contains(p.run(t, "sudo raftup status"), "runs the daemons of raftup "+earlierVersion))
	harness.Must(t, harness.Contains(p.run(t, keeperVersion), earlierVersion))
	p.want(t, fetchLog, "started")
}

func (p packaged) upgrade(t *testing.T) {
	t.Log(p.run(t, "sudo raftup upgrade --yes 2>&1"))
	harness.Must(t, harness.Contains(p.run(t, keeperVersion), p.version))
	p.await(t, fetchLog+" | grep -c started", "2")
}

func (p packaged) survivesReboot(t *testing.T) {
	p.reboot(t)
	p.await(t, fetchLog+" | grep -c started", "3")
	p.want(t, fetchLog+" | tail -n 2", "ended\nstarted")
	harness.Must(t, harness.Contains(p.run(t, keeperVersion), p.version))
}

// sweepsItsScope leaves the scope's cgroup, as systemd does when it loses a race.
func (p packaged) sweepsItsScope(t *testing.T) {
	p.await(t, "systemctl show --value --property ActiveState raftup-dev.service", "inactive")
	scope := p.run(t, "basename /sys/fs/cgroup/system.slice/raftup-dev-*.scope")
	p.run(t, "sudo systemctl kill --signal KILL "+scope)
	p.await(t, "! systemctl --quiet is-active "+scope, "")
	p.run(t, "sudo mkdir -p /sys/fs/cgroup/system.slice/"+scope+" && sudo raftup start")
	p.want(t, "find /sys/fs/cgroup -name "+scope, "")
}

func (p packaged) remove(t *testing.T) {
	(&hosted{guest: p.guest}).delete(t)
	p.run(t, "sudo dpkg --purge raftup && test ! -e /usr/bin/raftup")
}
