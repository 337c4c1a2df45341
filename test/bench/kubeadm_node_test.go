package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/template"
	"time"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

// peerNode is a sandbox, like raftup's, that starts containerd and leaves the rest to kubeadm.
// Its exported fields are for the templates in testdata/kubeadm.
type peerNode struct {
	*peer
	spec.Node
	Network      spec.Network
	ControlPlane netip.Addr

	root    string
	network *netns.Namespace
	init    process.Record
	cgroup  cgroup.Group
	// socket is containerd's, as seen from outside.
	socket string
}

func (p *peer) newNode(t testing.TB, name string, number int) *peerNode {
	// In this folder, the harness finds the cgroups of a run that was cut short.
	machines := filepath.Join(harness.Scratch(), "machines")
	harness.Must(t, os.MkdirAll(machines, 0o700))
	dir, err := os.MkdirTemp(machines, name+"-")
	harness.Must(t, err)
	parent, err := cgroup.Parent()
	harness.Must(t, err)
	n := &peerNode{
		peer: p, Node: testnet.Node(number), Network: testnet.Network(), ControlPlane: testnet.Node(0).Address,
		root: filepath.Join(dir, "root"), network: testnet.Namespace(t),
		init:   process.Record{Name: name, RunDir: dir, LogFile: filepath.Join(dir, "init.log")},
		cgroup: parent.Child("raftup-kubeadm-" + filepath.Base(dir)),
	}
	n.Name = name
	harness.Must(t, n.cgroup.Save(filepath.Join(dir, "cgroup.json")))
	t.Cleanup(func() {
		if t.Failed() {
			n.logFailure(t)
		}
		harness.Must(t, n.powerOff())
		harness.Must(t, disk.RemoveTree(dir))
	})
	n.writeFiles(t)
	return n
}

func (n *peerNode) writeFiles(t testing.TB) {
	files := map[string]string{
		"/etc/hosts":         fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", n.Address, n.Name),
		"/etc/resolv.conf":   fmt.Sprintf("nameserver %s\n", n.Network.Gateway()),
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"/etc/passwd":        "root:x:0:0::/root:/bin/sh\n",
		"/etc/group":         "root:x:0:\n",
		"/etc/os-release":    "ID=peer\n",
		"/etc/machine-id":    fmt.Sprintf("%032x\n", n.Address.As4()),
		"/var/log/.keep":     "",
		"/var/lib/.keep":     "",
	}
	for source, path := range map[string]string{
		"kubeadm.yaml":    "/etc/kubeadm.yaml",
		"containerd.toml": "/etc/containerd/config.toml",
		"cni.conflist":    "/etc/cni/net.d/10-peer.conflist",
		"systemctl":       "/opt/node/systemctl",
	} {
		parsed, err := template.ParseFiles(filepath.Join("testdata", "kubeadm", source))
		harness.Must(t, err)
		var text strings.Builder
		harness.Must(t, parsed.Execute(&text, n))
		files[path] = text.String()
	}
	for path, text := range files {
		harness.Must(t, disk.WriteFile(n.root+path, []byte(text), 0o755))
	}
}

func peerEnvironment() []string {
	return []string{"PATH=/opt/node:/opt/kubeadm:/opt/cni/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "container=raftup"}
}

// boot returns when containerd listens. The hub's routes do the work of kind's network DaemonSet.
func (n *peerNode) boot(hub *netns.Namespace) error {
	helpers := filepath.Join(harness.Root(), "bin", "helpers")
	node := &sandbox.Node{Hostname: n.Name, Root: n.root, Binds: []sandbox.Bind{
		{Source: harness.Executable(), Target: "/opt/node/containerd", ReadOnly: true},
		{Source: helpers, Target: "/opt/cni/bin", ReadOnly: true},
		{Source: n.programs, Target: "/opt/kubeadm", ReadOnly: true},
	}}
	if _, err := os.Stat("/lib/modules"); err != nil {
		// kube-proxy's pod mounts it, and the node's /lib is read-only.
		node.Binds = append(node.Binds, sandbox.Bind{Source: n.root + "/etc/cni", Target: "/usr/lib/modules", ReadOnly: true})
	}
	plan := sandbox.Plan{Node: node, Child: process.Record{Name: "containerd", RunDir: "/run", LogFile: "/var/log/containerd.log"}, Command: []string{"/opt/node/containerd"}}
	init := exec.Command(filepath.Join(helpers, release.Init))
	init.Env = peerEnvironment()
	if err := bridge.Attach(hub, n.network, n.Network, n.Node); err != nil {
		return err
	}
	if err := n.network.Do(func() error { return sandbox.Start(n.init, init, plan, n.cgroup.Join) }); err != nil {
		return err
	}
	go init.Wait() //nolint:errcheck // It ends by SIGKILL.
	// Until init has switched its root, /proc/PID/root is the machine's, which may have a containerd too.
	inside := fmt.Sprintf("/proc/%d/root", init.Process.Pid)
	n.socket = inside + "/run/containerd/containerd.sock"
	for began := time.Now(); time.Since(began) < harness.Patience; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(inside + "/etc/cni/net.d/10-peer.conflist"); err != nil {
			continue
		}
		if conn, err := net.Dial("unix", n.socket); err == nil {
			return conn.Close()
		}
	}
	return fmt.Errorf("containerd does not start on %s: %s", n.Name, n.init.Tail(5))
}

func (n *peerNode) powerOff() error {
	return errors.Join(n.init.Stop(context.Background(), syscall.SIGKILL), n.cgroup.Remove(context.Background()))
}

func (n *peerNode) kubeadm(command string) error {
	var output bytes.Buffer
	// The shell waits until it is in the node's cgroup. The test keeps a kubelet from the machine's own settings.
	cmd := exec.Command("/bin/sh", "-c", `read -r go && test ! -w /proc/sys/vm/swappiness && exec kubeadm "$0" --config /etc/kubeadm.yaml`, command)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = peerEnvironment(), "/", &output, &output
	gate, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := sandbox.Enter(n.init, cmd); err != nil {
		return err
	}
	if err = n.cgroup.Child("system").Join(cmd.Process.Pid); err == nil {
		_, err = fmt.Fprintln(gate)
	}
	if err := errors.Join(err, gate.Close(), cmd.Wait()); err != nil {
		return fmt.Errorf("kubeadm %s on %s: %w\n%s", command, n.Name, err, &output)
	}
	return nil
}

func (n *peerNode) logFailure(t testing.TB) {
	logs, _ := filepath.Glob(n.root + "/var/log/*.log")
	pods, _ := filepath.Glob(n.root + "/var/log/pods/*/*/*.log")
	for _, log := range append(logs, pods...) {
		t.Logf("%s on %s:\n%s", strings.TrimPrefix(log, n.root), n.Name, strings.Join(process.Record{LogFile: log}.Tail(8), "\n"))
	}
}
