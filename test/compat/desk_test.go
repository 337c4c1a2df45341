package compat

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/test/harness"
)

// desk is where a user of the earlier release sits: they have real sudo, today's
// raftup on their PATH, and the default state folders.
type desk struct {
	manual
	user harness.Account
	bin  string
	env  []string
}

// otherPrograms stands in for the parts of the examples that are not raftup's, and fills in their placeholders.
var otherPrograms = strings.NewReplacer(
	"docker save", "podman save", "gpg --symmetric --output ", "cat >", "make integration-test", ":",
	"-n NAMESPACE", "-n storage", "SERVICE-certificates", "storage-raftup-certificates",
)

func newDesk(t *testing.T, checkout string) *desk {
	d := &desk{manual: readManual(t, checkout), user: harness.Colleague, bin: filepath.Join(harness.Scratch(), "desk-bin")}
	harness.Must(t, errors.Join(os.Mkdir(d.bin, 0o755),
		os.Symlink(harness.Executable(), d.bin+"/raftup"), os.Symlink(harness.Executable(), d.bin+"/kubectl"),
		os.Symlink(harness.Root()+"/bin/helm", d.bin+"/helm")))
	path := d.bin + ":/usr/sbin:/usr/bin:/sbin:/bin"
	d.env = []string{"PATH=" + path}

	// These mounts are in the tests' own namespace.
	sudoers, pam, varLib := filepath.Join(harness.Scratch(), "sudoers"), filepath.Join(harness.Scratch(), "pam"), filepath.Join(harness.Scratch(), "var-lib")
	harness.Must(t, errors.Join(
		os.WriteFile(sudoers, fmt.Appendf(nil, "Defaults !syslog, !fqdn, secure_path=%q\n%s ALL=(ALL) NOPASSWD: ALL\n", path, d.user.Name), 0o440),
		os.WriteFile(pam, []byte("auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n"), 0o644),
		os.MkdirAll(varLib+"/raftup", 0o755), os.MkdirAll(string(harness.Home()), 0o755)))
	for _, mount := range [][2]string{{sudoers, "/etc/sudoers"}, {pam, "/etc/pam.d/sudo"}, {varLib, "/var/lib"}, {string(harness.Home()), "/var/lib/raftup"}} {
		harness.Must(t, unix.Mount(mount[0], mount[1], "", unix.MS_BIND, ""))
		t.Cleanup(func() { harness.Must(t, unix.Unmount(mount[1], unix.MNT_DETACH)) })
	}
	d.shell(t, fmt.Sprintf("cp -r %q/examples . && mkdir deploy && cp -r %q/deploy/chart deploy", checkout, harness.Root()))
	return d
}

func (d *desk) command(script string) *exec.Cmd {
	cmd := d.user.Run("/bin/bash", "-eo", "pipefail", "-c", otherPrograms.Replace(script))
	cmd.Dir, cmd.Env = d.user.HomeDir(), append(cmd.Env, d.env...)
	return cmd
}

// shell runs what the user has to do between the examples.
func (d *desk) shell(t *testing.T, script string) string {
	t.Helper()
	return harness.Run(d.command(script)).OK(t)
}

func (d *desk) await(t *testing.T, script string) {
	t.Helper()
	harness.Eventually(t, script, func() error { return harness.Run(d.command(script)).Err() })
}

func (d *desk) write(t *testing.T, name, content string) {
	t.Helper()
	cmd := d.command(fmt.Sprintf(`mkdir -p "$(dirname %[1]q)" && (umask 077 && cat >%[1]q)`, name))
	cmd.Stdin = strings.NewReader(content)
	harness.Run(cmd).OK(t)
}

// follow runs the examples of a page that hold each of the texts in turn, or else all that are left. It returns what they printed.
func (d *desk) follow(t *testing.T, page string, texts ...string) (printed string) {
	t.Helper()
	if len(texts) == 0 {
		texts = []string{""}
	}
	for _, text := range texts {
		for _, command := range d.take(t, page, text) {
			printed += d.shell(t, command) + "\n"
		}
	}
	return printed
}

// leaveRunning starts an example that never ends, and stops it once a script that may read the file "printed" has succeeded.
func (d *desk) leaveRunning(t *testing.T, page, text, script string) {
	t.Helper()
	command := strings.TrimSuffix(d.take(t, page, text)[0], "&")
	running := harness.StartBackground(t, d.command("exec >printed; exec "+command))
	d.await(t, script)
	harness.Must(t, running.Process.Signal(syscall.SIGTERM))
	_ = running.Wait() // It may report the signal.
}
