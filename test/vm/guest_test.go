package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"raftup.dev/raftup/test/harness"
)

// The guest's place, which scripts/vm-image sets. The tests' own network is .1 there.
const (
	guestSubnet  = "198.18.9"
	guestAddress = guestSubnet + ".15"
)

// guest is the machine that scripts/vm-image makes. Its disk is thrown away after the test.
type guest struct {
	// lab's SSH configuration knows it as "guest".
	lab    *harness.Lab
	subnet *harness.Subnet
}

// model is a kind of guest.
type model struct {
	// built is the folder, in the checkout, of what make has built for it.
	built  string
	qemu   []string
	kernel string
	// payload has patterns of further files for /mnt, in that folder.
	payload []string
}

var (
	// It must use the TSC: each look at an emulated timer chip stalls both of its CPUs.
	amd64 = model{"bin", []string{"qemu-system-x86_64", "-cpu", "qemu64,-svm"}, "console=ttyS0 tsc=reliable clocksource=tsc",
		[]string{"tunnel.test", "dist/*.deb", "compat/*/bin/dist/*.deb"}}
	arm64 = model{"bin/arm64", []string{"qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"}, "console=ttyAMA0", []string{"dist/*.deb"}}
)

// bootGuest starts a guest, with the files of makePayload in /mnt.
func bootGuest(t *testing.T, kind model) *guest {
	g := &guest{lab: harness.NewLab(t)}
	g.subnet = g.lab.Subnet(t, guestSubnet, 1500)
	dir, console := filepath.Join(harness.Root(), kind.built, "vm"), filepath.Join(t.TempDir(), "console")
	g.lab.Configure(t, fmt.Sprintf("Host guest\n  HostName %s\n  User sailor\n  IdentityFile %q\n  KexAlgorithms curve25519-sha256\n", guestAddress, dir+"/key"))

	// Emulation is slow, but works everywhere, which nested KVM does not.
	qemu := exec.Command(kind.qemu[0], slices.Concat(kind.qemu[1:], []string{"-accel", "tcg,thread=multi", "-smp", "2", "-m", "4G",
		"-display", "none", "-serial", "file:" + console, "-snapshot",
		"-kernel", dir + "/kernel", "-initrd", dir + "/initrd", "-append", "root=/dev/vda rw mitigations=off " + kind.kernel,
		"-drive", "if=virtio,format=raw,file=" + dir + "/root.img", "-drive", "if=virtio,format=raw,file=" + makePayload(t, g.lab, kind),
		"-nic", "tap,model=virtio-net-pci,script=no,downscript=no,ifname=" + g.lab.Tap(t, g.subnet)})...)
	harness.StartBackground(t, qemu)
	t.Cleanup(func() {
		defer g.logOut()
		if output, _ := os.ReadFile(console); t.Failed() {
			t.Logf("the end of the console:\n%s", output[max(0, len(output)-2000):])
			t.Log(g.try("sudo sh -c 'tail -n 15 /var/log/raftup/*.log; raftup status; journalctl -n 30; journalctl -n 30 -u raftup\\*'"))
		}
	})
	g.await(t, "true", "")
	g.run(t, "echo '/dev/vdb /mnt ext4 ro' | sudo tee -a /etc/fstab && sudo mount /mnt && sudo chown -R sailor ~/.ssh")
	g.want(t, "stat -fc %T /sys/fs/cgroup", "cgroup2fs")
	return g
}

func makePayload(t *testing.T, lab *harness.Lab, kind model) string {
	files, disk := t.TempDir(), filepath.Join(t.TempDir(), "payload.img")
	busybox, err := harness.BusyboxImage()
	harness.Must(t, err)
	harness.Must(t, tarball.WriteToFile(files+"/busybox.tar", name.MustParseReference(harness.Busybox), busybox))
	built := filepath.Join(harness.Root(), kind.built)
	var further []string
	for _, pattern := range kind.payload {
		found, err := filepath.Glob(filepath.Join(built, pattern))
		harness.Must(t, err)
		further = append(further, found...)
	}
	harness.Run(exec.Command("cp", append(further, "-r", built+"/raftup", harness.Root()+"/examples", lab.Key, files)...)).OK(t)
	harness.Run(exec.Command("mkfs.ext4", "-q", "-d", files, disk, "1G")).OK(t)
	return disk
}

// ssh shares one login between calls, since each costs the guest seconds.
func (g *guest) ssh(args ...string) harness.Result {
	return harness.Run(exec.Command("ssh", append([]string{
		"-F", g.lab.Config, "-o", "BatchMode=yes", "-o", "LogLevel=error", "-o", "StrictHostKeyChecking=accept-new",
		"-o", "ConnectTimeout=120", "-o", "ServerAliveInterval=30", "-o", "ServerAliveCountMax=10",
		"-o", "ControlMaster=auto", "-o", "ControlPersist=yes", "-S", filepath.Join(harness.Scratch(), "guest.sock"),
	}, args...)...))
}

// logOut makes the next script begin a new login.
func (g *guest) logOut() { g.ssh("-O", "exit", "guest") }

// try runs a script as an ordinary user who may use sudo.
func (g *guest) try(script string) harness.Result { return g.ssh("guest", script) }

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
	eventually(t, want, func() harness.Result { return g.try(script) })
}

// write makes a file of root's.
func (g *guest) write(t *testing.T, path, text string) {
	t.Helper()
	g.run(t, fmt.Sprintf("sudo tee %s >/dev/null <<'EOF'\n%s\nEOF", path, strings.TrimSpace(text)))
}

func (g *guest) reboot(t *testing.T) {
	t.Helper()
	const bootID = "/proc/sys/kernel/random/boot_id"
	before := g.run(t, "cat "+bootID)
	g.try("sudo systemctl reboot") // The connection may drop before it answers.
	g.logOut()
	g.await(t, fmt.Sprintf("! grep -q %s %s", before, bootID), "")
}
