// Package testnet gives tests a network with no way out, and servers to put in it.
package testnet

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

// Timeout bounds every wait. It is long because test machines are busy.
const Timeout = 30 * time.Second

const sealedVariable = "RAFTUP_TESTNET_SEALED"

// Main runs a package's tests in a new network namespace that has only loopback.
// To the code under test, that namespace is the host.
func Main(m *testing.M) {
	if os.Getenv(sealedVariable) != "" {
		if output, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "bring loopback up (is iproute2 installed?): %v: %s\n", err, output)
			os.Exit(1)
		}
		os.Exit(m.Run())
	}
	tests := exec.Command("/proc/self/exe", os.Args[1:]...)
	tests.Env = append(os.Environ(), sealedVariable+"=1")
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := tests.Run(); err != nil {
		if !errors.As(err, new(*exec.ExitError)) {
			fmt.Fprintln(os.Stderr, "these tests need root, to make network namespaces:", err)
		}
		os.Exit(1)
	}
}

// Network returns a set of ranges for a test's cluster.
func Network() spec.Network {
	return spec.Network{
		Nodes:    netip.MustParsePrefix("10.213.0.0/23"),
		Pods:     netip.MustParsePrefix("10.244.0.0/16"),
		Services: netip.MustParsePrefix("10.96.0.0/20"),
		Domain:   spec.DefaultDomain,
	}
}

// Node returns the node of Network with the given number.
func Node(number int) spec.Node {
	return spec.Node{
		Name:     fmt.Sprint("node-", number),
		Address:  spec.Nth(Network().Nodes, 2+number),
		PodRange: netip.PrefixFrom(spec.Nth(Network().Pods, 128*number), spec.NodePodRangeBits),
	}
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Host opens the namespace that the tests run in.
func Host(t testing.TB) *netns.Namespace {
	t.Helper()
	namespace, err := netns.Open("/proc/thread-self/ns/net")
	Must(t, err)
	t.Cleanup(func() { namespace.Close() })
	return namespace
}

// Namespace makes a namespace with loopback up, for the length of the test.
func Namespace(t testing.TB) *netns.Namespace {
	t.Helper()
	namespace, err := netns.New()
	Must(t, err)
	t.Cleanup(func() { namespace.Close() })
	IP(t, namespace, "link set lo up")
	return namespace
}

// IP runs the ip command in a namespace, and returns its output.
func IP(t testing.TB, in *netns.Namespace, arguments string) string {
	t.Helper()
	var output []byte
	err := in.Do(func() (err error) {
		ip := exec.Command("ip", strings.Fields(arguments)...)
		// Tests that run as an ordinary user pass on no capability unless they say so.
		ip.SysProcAttr = &syscall.SysProcAttr{AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE}}
		output, err = ip.CombinedOutput()
		return err
	})
	if err != nil {
		t.Fatalf("ip %s: %v: %s", arguments, err, output)
	}
	return string(output)
}

// Eventually retries a check until it passes.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Serve handles each TCP connection to an address, and then closes it.
func Serve(t testing.TB, in *netns.Namespace, at string, handle func(*net.TCPConn)) netip.AddrPort {
	t.Helper()
	listener, err := in.Listen(netip.MustParseAddrPort(at))
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

// Echo sends back whatever comes to an address, over TCP and UDP.
func Echo(t testing.TB, in *netns.Namespace, at string) netip.AddrPort {
	t.Helper()
	address := Serve(t, in, at, func(conn *net.TCPConn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) })
	packets, err := in.ListenUDP(address)
	Must(t, err)
	t.Cleanup(func() { packets.Close() })
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			size, client, err := packets.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			_, _ = packets.WriteToUDPAddrPort(buffer[:size], client)
		}
	}()
	return address
}

// Dial connects from a namespace, for the length of the test.
func Dial(t testing.TB, from *netns.Namespace, network string, to netip.AddrPort) net.Conn {
	t.Helper()
	conn, err := from.Dial(t.Context(), network, to)
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	Must(t, conn.SetDeadline(time.Now().Add(Timeout)))
	return conn
}

// Exchange sends a message to an Echo server and checks what comes back.
func Exchange(conn net.Conn, message string) error {
	if err := conn.SetDeadline(time.Now().Add(Timeout)); err != nil {
		return err
	}
	sent := make(chan error, 1)
	send := func() {
		_, err := io.WriteString(conn, message)
		sent <- err
	}
	go send()
	answer := make([]byte, len(message))
	if _, err := io.ReadFull(conn, answer); err != nil {
		return err
	}
	if string(answer) != message {
		return fmt.Errorf("sent %.40q and got %.40q back", message, answer)
	}
	return <-sent
}

// Reach makes one Exchange on a new connection.
func Reach(t testing.TB, from *netns.Namespace, network string, to netip.AddrPort) error {
	conn, err := from.Dial(t.Context(), network, to)
	if err != nil {
		return err
	}
	defer conn.Close()
	return Exchange(conn, "ahoy")
}
