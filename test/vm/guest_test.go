package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

// patience allows for a guest that is emulated on a slow machine.
const patience = 15 * time.Minute

// guest is the machine that scripts/vm-image makes. Its disk is thrown away after the test.
type guest struct {
	dir, port string
}

// bootGuest starts the guest, with the executable under test and the examples in /opt/payload.
func bootGuest(t *testing.T) *guest {
	g := &guest{dir: filepath.Join(harness.Root(), "bin", "vm"), port: harness.FreePort(t)}
	files, payload, console := t.TempDir(), filepath.Join(t.TempDir(), "payload.img"), filepath.Join(t.TempDir(), "console")
	harness.Run(exec.Command("cp", "-r", harness.Executable(), filepath.Join(harness.Root(), "examples"), files)).OK(t)
	harness.Run(exec.Command("mkfs.ext4", "-q", "-d", files, payload, "512M")).OK(t)

	// Emulation is slow, but works everywhere, which nested KVM does not. The guest
	// must use the TSC: each look at an emulated timer chip stalls both of its CPUs.
	qemu := exec.Command("qemu-system-x86_64", "-accel", "tcg,thread=multi", "-smp", "2", "-m", "4G",
		"-display", "none", "-serial", "file:"+console, "-snapshot",
		"-kernel", g.dir+"/kernel", "-initrd", g.dir+"/initrd", "-append", "root=/dev/vda rw console=ttyS0 mitigations=off tsc=reliable clocksource=tsc",
		"-drive", "if=virtio,format=raw,file="+g.dir+"/root.img", "-drive", "if=virtio,format=raw,file="+payload,
		"-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:"+g.port+"-10.0.2.15:22")
	qemu.Stderr = os.Stderr
	harness.Must(t, qemu.Start())
	t.Cleanup(func() {
		_ = qemu.Process.Kill()
		_ = qemu.Wait()
		if output, _ := os.ReadFile(console); t.Failed() {
			t.Logf("the end of the console:\n%s", output[max(0, len(output)-2000):])
		}
	})
	g.await(t, "true", "")
	g.run(t, `sudo mkdir /opt/payload && echo '/dev/vdb /opt/payload ext4 ro' | sudo tee -a /etc/fstab && sudo mount /opt/payload &&
		sudo ln -s /opt/payload/raftup /usr/local/bin/raftup`)
	return g
}

// try runs a script in a login of its own, as an ordinary user who may use sudo.
func (g *guest) try(script string) harness.Result {
	return harness.Run(exec.Command("ssh", "-F", "none", "-i", g.dir+"/key", "-p", g.port,
		"-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "ConnectTimeout=30", "-o", "LogLevel=error",
		"-o", "StrictHostKeyChecking=accept-new", "-o", "UserKnownHostsFile="+filepath.Join(harness.Scratch(), "known_hosts"),
		"sailor@127.0.0.1", script))
}

func (g *guest) run(t *testing.T, script string) string {
	t.Helper()
	return g.try(script).OK(t)
}

func (g *guest) want(t *testing.T, script, want string) {
	t.Helper()
	if got := g.run(t, script); got != want {
		t.Errorf("`%s` printed %q, want %q", script, got, want)
	}
}

// await runs a script until it succeeds and prints want.
func (g *guest) await(t *testing.T, script, want string) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(3 * time.Second) {
		result := g.try(script)
		if result.Code == 0 && strings.Contains(result.Stdout, want) {
			return
		} else if time.Since(began) > patience {
			t.Fatalf("waited for %q, but %s", want, result)
		}
	}
}

func (g *guest) reboot(t *testing.T) {
	t.Helper()
	const bootID = "/proc/sys/kernel/random/boot_id"
	before := g.run(t, "cat "+bootID)
	g.try("sudo systemctl reboot") // The connection may drop before it answers.
	g.await(t, fmt.Sprintf("! grep -q %s %s", before, bootID), "")
}
