// Package netns makes sockets and runs code inside another network namespace.
package netns

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/thread"
)

// Namespace is an open network namespace, which lives at least until Close.
type Namespace struct{ file *os.File }

const threadNamespace = "/proc/thread-self/ns/net"

// Open opens a namespace file, such as /proc/PID/ns/net.
func Open(path string) (*Namespace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &Namespace{file}, nil
}

// New makes an empty namespace.
func New() (namespace *Namespace, err error) {
	err = visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() error {
		namespace, err = Open(threadNamespace)
		return err
	})
	return namespace, err
}

// Close releases the namespace.
func (n *Namespace) Close() error { return n.file.Close() }

// FD is the namespace's file descriptor.
func (n *Namespace) FD() int { return int(n.file.Fd()) }

// Do runs work on a thread inside the namespace. Goroutines that it starts are outside.
func (n *Namespace) Do(work func() error) error {
	return visit(func() error { return unix.Setns(n.FD(), unix.CLONE_NEWNET) }, work)
}

// Dial connects from inside the namespace. The network is tcp or udp.
func (n *Namespace) Dial(ctx context.Context, network string, to netip.AddrPort) (conn net.Conn, err error) {
	err = n.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, to.String())
		return err
	})
	return conn, err
}

// Listen opens a TCP listener inside the namespace.
func (n *Namespace) Listen(at netip.AddrPort) (listener *net.TCPListener, err error) {
	err = n.Do(func() error {
		listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
		return err
	})
	return listener, err
}

// ListenUDP opens a UDP socket inside the namespace.
func (n *Namespace) ListenUDP(at netip.AddrPort) (conn *net.UDPConn, err error) {
	err = n.Do(func() error {
		conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
		return err
	})
	return conn, err
}

// visit lets the thread run other code again only if it has got back.
func visit(enter, work func() error) error {
	return thread.Run(func() error {
		origin, err := Open(threadNamespace)
		if err != nil {
			return err
		}
		defer origin.Close()
		if err = enter(); err != nil {
			err = fmt.Errorf("enter a network namespace: %w", err)
		} else {
			err = work()
		}
		if unix.Setns(origin.FD(), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		return err
	})
}
