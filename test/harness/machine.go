package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
)

// Accounts of a Machine besides root. All take the key of the Lab.
const (
	// SudoUser needs no password for sudo.
	SudoUser = "admin"
	// PasswordUser needs SudoPassword, and has a login shell that prints a greeting.
	PasswordUser = "guarded"
	SudoPassword = "correct horse $battery"
	// PlainUser may not use sudo.
	PlainUser = "plain"

	sudoPasswordHash = "$6$raftuptest$k7Ha8giXPZNcu/J71gMGz9W5IbdJNDX/swIjOv9N9OJO0wzr6c0BLY3kVOhEhtR/h6XXFik7aoI6tNFLNttKZ."
)

// Machine is a plain Linux machine that runs the system's sshd.
//
// It is a sandbox, and so cannot harm the real one: it has its own root,
// network and cgroup tree, /usr is read-only, and so are all kernel settings but
// its network's, with files standing in for those that a kubelet sets.
type Machine struct {
	Name string
	// Root is its root folder, as the test sees it.
	Root    string
	Network *netns.Namespace

	hostname string
	router   string
	init     process.Record
	cgroup   cgroup.Group
	disk     *Disk
}

const machinesFolder = "machines"

func newMachine(t testing.TB, name, hostname string, lab *Lab) *Machine {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Join(Scratch(), machinesFolder), 0o700))
	dir, err := os.MkdirTemp(filepath.Join(Scratch(), machinesFolder), name+"-")
	Must(t, err)
	parent, err := cgroup.Parent()
	Must(t, err)
	network, err := netns.New()
	Must(t, err)
	m := &Machine{
		Name: name, Root: filepath.Join(dir, "root"), Network: network, hostname: hostname,
		init:   process.Record{Name: name, RunDir: dir, LogFile: filepath.Join(dir, "init.log")},
		cgroup: parent.Child("raftup-machine-" + filepath.Base(dir)),
	}
	Must(t, m.cgroup.Save(filepath.Join(dir, "cgroup.json")))
	t.Cleanup(func() { Must(t, errors.Join(network.Close(), disk.RemoveTree(dir))) })
	// Its kubelet evicts by the share of the disk that is free, which must not be the real one's.
	m.disk = NewDisk(t, m.Root, 16<<30)
	t.Cleanup(func() {
		if t.Failed() {
			m.logFailure(t)
		}
		m.PowerOff(t)
	})
	m.install(t, lab)
	m.PowerOn(t)
	return m
}

func (m *Machine) install(t testing.TB, lab *Lab) {
	t.Helper()
	passwd, shadow := "root:x:0:0::/root:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\n", "root:*:1::::::\n"
	for i, user := range []string{SudoUser, PasswordUser, PlainUser} {
		shell := map[bool]string{true: "/etc/chatty-shell", false: "/bin/sh"}[user == PasswordUser]
		passwd += fmt.Sprintf("%s:x:%d:100::/:%s\n", user, 1000+i, shell)
		shadow += fmt.Sprintf("%s:%s:1::::::\n", user, sudoPasswordHash)
	}
	for _, file := range []struct {
		path, content string
		mode          os.FileMode
	}{
		{"/etc/passwd", passwd, 0o644},
		{"/etc/shadow", shadow, 0o600},
		{"/etc/group", "root:x:0:\nusers:x:100:\n", 0o644},
		{"/etc/hosts", "127.0.0.1 localhost " + m.hostname + "\n", 0o644},
		{"/etc/resolv.conf", "nameserver 127.0.0.53\n", 0o644},
		{"/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n", 0o644},
		{"/etc/os-release", "ID=test\n", 0o644},
		{"/etc/machine-id", strings.Repeat("a", 32) + "\n", 0o644},
		{"/etc/chatty-shell", "#!/bin/sh\nprintf 'Welcome!'\nexec /bin/sh \"$@\"\n", 0o755},
		{"/etc/sudoers", "Defaults umask=0077\n" + SudoUser + " ALL=(ALL) NOPASSWD: ALL\n" + PasswordUser + " ALL=(ALL) ALL\n", 0o440},
		{"/etc/pam.d/sudo", "auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n", 0o644},
		{"/etc/ssh/authorized_keys", lab.publicKey, 0o644},
		{"/etc/ssh/sshd_config", "HostKey /etc/ssh/host_key\nAuthorizedKeysFile /etc/ssh/authorized_keys\nUsePAM no\n" +
			"PasswordAuthentication no\nKbdInteractiveAuthentication no\nKexAlgorithms curve25519-sha256\n", 0o644},
		{"/root/.profile", "", 0o644},
		{"/var/log/.keep", "", 0o644},
		{"/var/lib/.keep", "", 0o644},
		{"/opt/.keep", "", 0o644},
	} {
		Must(t, disk.WriteFile(m.Root+file.path, []byte(file.content), file.mode))
	}
	Run(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", m.Root+"/etc/ssh/host_key")).OK(t)
	Must(t, disk.SyncTree(t.Context(), m.Root+"/etc/ssh"))
}

// PowerOn boots the machine, and waits for its sshd. Its network stays as it was.
func (m *Machine) PowerOn(t testing.TB) {
	t.Helper()
	sshd := process.Record{Name: "sshd", RunDir: "/run", LogFile: "/var/log/sshd.log"}
	plan := sandbox.Plan{
		Node:    &sandbox.Node{Hostname: m.hostname, Root: m.Root},
		Child:   sshd,
		Command: []string{"/bin/sh", "-c", "mkdir -p /run/sshd && exec /usr/sbin/sshd -D -e"},
	}
	init := exec.Command(filepath.Join(Root(), "bin", "helpers", release.Init))
	init.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	Must(t, m.Network.Do(func() error { return sandbox.Start(m.init, init, plan, m.cgroup.Join) }))
	go init.Wait() //nolint:errcheck // It ends by SIGKILL.
	Eventually(t, "sshd on "+m.Name, func() error {
		// Only sshd writes this, and init starts that once the machine is sealed.
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/sshd.pid", init.Process.Pid))
		if _, sealed := os.Stat(fmt.Sprintf("/proc/%d/root/etc/chatty-shell", init.Process.Pid)); err != nil || sealed != nil {
			return fmt.Errorf("%w: %s", errors.Join(err, sealed), m.init.Tail(5))
		}
		return nil
	})
	m.Shell("test ! -w /proc/sys/vm/swappiness && test ! -w /usr && grep -q ' /proc/sys/kernel/panic ' /proc/mounts").OK(t)
}

// PowerOff ends all the machine's processes at once. What they wrote stays.
func (m *Machine) PowerOff(t testing.TB) {
	t.Helper()
	Must(t, m.init.Stop(context.Background(), syscall.SIGKILL))
	Must(t, m.cgroup.Remove(context.Background()))
}

// Boot is PowerOn for an enrolled machine, with a network as fresh as after a real boot. It starts the node, as there is no systemd to.
func (m *Machine) Boot(t testing.TB) {
	t.Helper()
	m.bootAfresh(t)
	m.Shell(nodefs.Executable + " machine start").OK(t)
}

// Reinstall leaves nothing of raftup on the machine, which keeps its host key.
func (m *Machine) Reinstall(t testing.TB) {
	t.Helper()
	m.PowerOff(t)
	m.bootAfresh(t)
	m.Shell(fmt.Sprintf("rm -rf %s %s %s /var/log/pods", nodefs.ProgramsDir, nodefs.StateDir, nodefs.KubeletDir)).OK(t)
}

func (m *Machine) bootAfresh(t testing.TB) {
	t.Helper()
	m.PowerOn(t)
	m.Plug(t)
	m.Shell(`for link in raftup0 $(ip -o link | grep -o 'veth[0-9a-f]*'); do ip link delete $link; done; ip route flush type unreachable; nft flush ruleset`).OK(t)
}

// Unplug cuts the machine off its network, until Plug or Boot. Without that, its kernel would answer for it even when it is off.
func (m *Machine) Unplug(t testing.TB) {
	t.Helper()
	testnet.IP(t, m.Network, "link set eth0 down")
}

// Plug undoes Unplug.
func (m *Machine) Plug(t testing.TB) {
	t.Helper()
	testnet.IP(t, m.Network, "link set eth0 up")
	testnet.IP(t, m.Network, "route replace default via "+m.router)
}

// Freeze stops all the machine's processes, until the result is called.
func (m *Machine) Freeze(t testing.TB) (thaw func()) {
	t.Helper()
	thaw = func() { Must(t, m.cgroup.Thaw()) }
	t.Cleanup(func() { _ = m.cgroup.Thaw() }) // It may be off by then.
	Must(t, m.cgroup.Freeze(t.Context()))
	return thaw
}

// CutPower is PowerOff, but also loses all that was not synced.
func (m *Machine) CutPower(t testing.TB) {
	t.Helper()
	m.disk.loseWrites(t)
	m.PowerOff(t)
	m.disk.unmount(t)
	m.disk.mount(t)
}

// Shell runs a script on the machine as root, without SSH.
func (m *Machine) Shell(script string) Result {
	var stdout, stderr strings.Builder
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, "/", &stdout, &stderr
	// It waits to be put in the machine's cgroup.
	cmd.Args[2] = "read -r go; " + script
	gate, err := cmd.StdinPipe()
	if err == nil {
		err = sandbox.Enter(m.init, cmd)
	}
	if err == nil {
		if err = m.cgroup.Child("system").Join(cmd.Process.Pid); err != nil {
			_ = cmd.Process.Kill()
		}
		gate.Close()
		_ = cmd.Wait() // The status is in the result.
	}
	if err != nil {
		stderr.WriteString(err.Error())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode(), command: "on " + m.Name + ": " + script}
}

func (m *Machine) logFailure(t testing.TB) {
	for _, program := range []string{"sshd", "raftup/agent", "raftup/etcd", "raftup/kube-apiserver", "raftup/containerd", "raftup/kubelet", "raftup/kube-proxy"} {
		if lines := (process.Record{LogFile: m.Root + "/var/log/" + program + ".log"}).Tail(10); len(lines) > 0 {
			t.Logf("%s on %s:\n%s", program, m.Name, strings.Join(lines, "\n"))
		}
	}
}

// removeMachineCgroups is for a run that was cut short, since cgroups outlast its namespaces.
func removeMachineCgroups(scratch string) error {
	records, err := filepath.Glob(filepath.Join(scratch, machinesFolder, "*", "cgroup.json"))
	for _, record := range records {
		group, loadErr := cgroup.Load(record)
		err = errors.Join(err, loadErr, group.Remove(context.Background()))
	}
	return err
}
