package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
)

// Lab is a set of machines, the networks between them, and an SSH configuration that reaches them.
// It adds interfaces to the network that all tests share, so its test must not be parallel.
type Lab struct {
	// Config is for --ssh-config. It names each machine, and keeps host keys in KnownHosts.
	Config, KnownHosts, Key string
	// Host is the network of the tests, and so of the hub.
	Host *netns.Namespace

	publicKey string
	links     int
}

// Subnet is a switch with a router on it.
type Subnet struct {
	// Prefix is the first three numbers of a /24, in which the router is .1.
	Prefix string
	router *netns.Namespace
	bridge string
	mtu    int
	// jump is the machine that SSH goes through.
	jump string
}

// NewLab returns a lab with no machines.
func NewLab(t testing.TB) *Lab {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "lab ")
	Must(t, err)
	l := &Lab{Config: filepath.Join(dir, "ssh config"), KnownHosts: filepath.Join(dir, "known_hosts"), Key: filepath.Join(dir, "key"), Host: testnet.Host(t)}
	Run(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", l.Key)).OK(t)
	public, err := os.ReadFile(l.Key + ".pub")
	Must(t, err)
	l.publicKey = string(public)
	l.Configure(t, fmt.Sprintf("IdentityFile %q\nIdentityAgent none\nUserKnownHostsFile %q\nGlobalKnownHostsFile /dev/null\n", l.Key, l.KnownHosts))
	return l
}

// Configure adds to the SSH configuration.
func (l *Lab) Configure(t testing.TB, text string) {
	t.Helper()
	file, err := os.OpenFile(l.Config, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	Must(t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	Must(t, err)
}

// Subnet makes a subnet that the hub's machine is on.
func (l *Lab) Subnet(t testing.TB, prefix string, mtu int) *Subnet {
	t.Helper()
	return l.subnet(t, &Subnet{Prefix: prefix, router: l.Host, mtu: mtu})
}

// SubnetBehind makes a subnet whose only way out is a machine that does NAT and serves as jump host.
func (l *Lab) SubnetBehind(t testing.TB, router *Machine, prefix string) *Subnet {
	t.Helper()
	router.Shell(fmt.Sprintf(`echo 1 >/proc/sys/net/ipv4/ip_forward && nft 'table ip router {
		chain out { type nat hook postrouting priority 100; ip saddr %s.0/24 oifname eth0 masquerade random; }; }'`, prefix)).OK(t)
	return l.subnet(t, &Subnet{Prefix: prefix, router: router.Network, mtu: 1500, jump: router.Name})
}

func (l *Lab) subnet(t testing.TB, s *Subnet) *Subnet {
	t.Helper()
	s.bridge = l.newLink()
	testnet.IP(t, s.router, fmt.Sprintf("link add %s mtu %d address 02:00:00:00:00:%02x up type bridge", s.bridge, s.mtu, l.links))
	t.Cleanup(func() { testnet.IP(t, s.router, "link delete "+s.bridge) })
	testnet.IP(t, s.router, fmt.Sprintf("address add %s.1/24 dev %s", s.Prefix, s.bridge))
	return s
}

// Tap adds a port to a subnet for a virtual machine, and returns its name.
func (l *Lab) Tap(t testing.TB, subnet *Subnet) string {
	t.Helper()
	port := l.newLink()
	testnet.IP(t, subnet.router, "tuntap add "+port+" mode tap")
	t.Cleanup(func() { testnet.IP(t, subnet.router, "link delete "+port) })
	testnet.IP(t, subnet.router, fmt.Sprintf("link set %s master %s up", port, subnet.bridge))
	return port
}

func (l *Lab) newLink() string {
	l.links++
	return fmt.Sprint("lab", l.links)
}

// Machine boots a machine with the given last number of its address, which SSH
// knows by its name. That is its hostname too, up to any underscore.
func (l *Lab) Machine(t testing.TB, name string, subnet *Subnet, number int) *Machine {
	t.Helper()
	hostname, _, _ := strings.Cut(name, "_")
	m := newMachine(t, name, hostname, l)
	m.router = subnet.Prefix + ".1"
	address, port := fmt.Sprint(subnet.Prefix, ".", number), l.newLink()
	testnet.IP(t, subnet.router, fmt.Sprintf("link add %s mtu %d master %s up type veth peer name eth0 mtu %[2]d netns /proc/%[4]d/fd/%[5]d",
		port, subnet.mtu, subnet.bridge, os.Getpid(), m.Network.FD()))
	// The kernel would take its time, and the next test may want the name.
	t.Cleanup(func() { testnet.IP(t, subnet.router, "link delete "+port) })
	m.Shell(fmt.Sprintf("ip link set lo up && ip link set eth0 up && ip address add %s/24 dev eth0 && ip route add default via %s.1", address, subnet.Prefix)).OK(t)
	entry := fmt.Sprintf("Host %s\n  HostName %s\n  User root\n", name, address)
	if subnet.jump != "" {
		entry += "  ProxyJump " + subnet.jump + "\n"
	}
	l.Configure(t, entry)
	return m
}

// Enroll prepares a run of enroll that trusts new host keys.
func (l *Lab) Enroll(c *Cluster, args ...string) *exec.Cmd {
	return c.Command(append([]string{"enroll", "--ssh-config", l.Config, "--accept-new-host-key"}, args...)...)
}
