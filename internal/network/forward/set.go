// Package forward carries TCP connections and UDP datagrams from one network
// namespace to another.
package forward

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

// Dialer opens the far side of a forwarded connection. The network is tcp or udp.
type Dialer func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error)

// Rule forwards one port.
type Rule struct {
	Protocol       spec.Protocol
	Listen, Target netip.AddrPort
	// Floating lets a TCP port be opened at an address that the machine has only at times.
	Floating bool
}

// socket is the part of a rule that needs a listener of its own.
type socket struct {
	protocol spec.Protocol
	address  netip.AddrPort
}

func (r Rule) socket() socket { return socket{r.Protocol, r.Listen} }

// ListenError reports a rule whose port could not be opened.
type ListenError struct {
	Rule Rule
	Err  error
}

func (e *ListenError) Error() string {
	port := fmt.Sprintf("%s/%s", e.Rule.Listen, e.Rule.Protocol)
	switch {
	case errors.Is(e.Err, syscall.EADDRINUSE):
		return fmt.Sprintf("port %s is already in use: choose another, or stop the program that `ss -lnp --%s sport = :%d` shows",
			port, e.Rule.Protocol, e.Rule.Listen.Port())
	case errors.Is(e.Err, syscall.EADDRNOTAVAIL):
		return fmt.Sprintf("cannot listen on %s: this machine has no address %s; use one that it has, or 0.0.0.0 for all",
			port, e.Rule.Listen.Addr())
	case errors.Is(e.Err, syscall.EACCES):
		return fmt.Sprintf("the host keeps port %s for root: choose one from 1024 up, or %s", port, AllowLowPort(e.Rule.Listen.Port()))
	}
	return fmt.Sprintf("cannot listen on %s: %v", port, e.Err)
}

func (e *ListenError) Unwrap() error { return e.Err }

// AllowLowPort says how to let ordinary users listen on a port below 1024. Whoever needs 443 needs 80 too.
func AllowLowPort(port uint16) string {
	return fmt.Sprintf("allow it with `echo net.ipv4.ip_unprivileged_port_start=%d | sudo tee /etc/sysctl.d/raftup-ports.conf | sudo sysctl -p -`", min(port, 80))
}

// Set serves a changing list of rules. It is safe for concurrent use.
type Set struct {
	dial Dialer
	// enter runs a function in the namespace of the listeners.
	enter func(func() error) error

	mutex sync.Mutex
	ports map[socket]*port
}

// NewSet returns an empty set that listens in the caller's namespace.
func NewSet(dial Dialer) *Set {
	return &Set{dial: dial, enter: func(work func() error) error { return work() }}
}

// NewSetIn returns an empty set that listens in another namespace.
func NewSetIn(namespace *netns.Namespace, dial Dialer) *Set {
	return &Set{dial: dial, enter: namespace.Do}
}

// Apply replaces the rules. Ports that stay keep their connections, and those that
// go lose them. If a port cannot be opened, it returns a *ListenError and changes nothing.
func (s *Set) Apply(rules []Rule) error {
	_, err := s.ApplyExcusing(rules, nil)
	return err
}

// ApplyExcusing is Apply, but goes on without the ports of excused rules that cannot be opened. It returns why in missing.
func (s *Set) ApplyExcusing(rules, excused []Rule) (missing, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	next, missing, err := s.open(rules, excused)
	if err != nil {
		closeExcept(next, s.ports)
		return nil, err
	}
	closeExcept(s.ports, next)
	for _, rule := range rules {
		if port := next[rule.socket()]; port != nil && port.target.Swap(&rule.Target) == nil {
			port.start(s.dial)
		}
	}
	s.ports = next
	return missing, nil
}

// Close closes every port and its connections.
func (s *Set) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	closeExcept(s.ports, nil)
	s.ports = nil
}

// CheckFree returns the error that Apply would give for the rule's port now.
func CheckFree(rule Rule) error {
	port, err := listen(rule)
	if err != nil {
		return err
	}
	port.close()
	return nil
}

// open returns a port for each rule, or for those before the one that failed.
func (s *Set) open(rules, excused []Rule) (ports map[socket]*port, missing, err error) {
	ports = make(map[socket]*port, len(rules))
	err = s.enter(func() (err error) {
		for _, rule := range rules {
			if ports[rule.socket()] != nil {
				return &ListenError{rule, errors.New("it is listed twice")}
			}
			port := s.ports[rule.socket()]
			if port == nil {
				if port, err = listen(rule); err != nil && slices.Contains(excused, rule) {
					missing = errors.Join(missing, err)
					continue
				} else if err != nil {
					return err
				}
			}
			ports[rule.socket()] = port
		}
		return nil
	})
	return ports, missing, err
}

func closeExcept(ports, kept map[socket]*port) {
	for socket, port := range ports {
		if kept[socket] == nil {
			port.close()
		}
	}
}

// server is a listening socket of either protocol.
type server interface {
	// serve returns once the socket is closed.
	serve(ctx context.Context, connect connector)
	Close() error
}

// connector dials a port's current target.
type connector func(context.Context) (net.Conn, error)

type port struct {
	protocol spec.Protocol
	server   server
	// target is nil until the port is started.
	target atomic.Pointer[netip.AddrPort]
	cancel context.CancelFunc
}

func listen(rule Rule) (*port, error) {
	// Naming the family keeps 0.0.0.0 from opening the port on IPv6 too.
	family := "6"
	if rule.Listen.Addr().Unmap().Is4() {
		family = "4"
	}
	var server server
	var err error
	switch {
	case !rule.Listen.IsValid():
		err = errors.New("it has no address")
	case rule.Protocol == spec.TCP:
		server, err = listenTCP("tcp"+family, rule)
	case rule.Protocol == spec.UDP:
		server, err = listenUDP("udp"+family, rule.Listen)
	default:
		err = errors.New("only tcp and udp can be forwarded")
	}
	if err != nil {
		return nil, &ListenError{rule, err}
	}
	return &port{protocol: rule.Protocol, server: server, cancel: func() {}}, nil
}

func (p *port) start(dial Dialer) {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	go p.server.serve(ctx, func(ctx context.Context) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, DialTimeout)
		defer cancel()
		return dial(ctx, string(p.protocol), *p.target.Load())
	})
}

func (p *port) close() {
	p.cancel()
	p.server.Close()
}
