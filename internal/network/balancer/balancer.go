// Package balancer leads TCP connections to the first healthy one of a changing list of servers.
package balancer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/network/forward"
)

// failuresToDrop excuses one failed check, which an election or a busy moment can cause.
const failuresToDrop = 2

// Config says what to balance.
type Config struct {
	// Backends lists the servers, the best first. It is asked again and again.
	Backends func() []netip.AddrPort
	Dial     forward.Dialer
	Check    func(context.Context, netip.AddrPort) error
	// Interval is the pause between two checks of a server. Patience bounds a check, and a dial while there are others to try.
	Interval, Patience time.Duration
}

// Balancer is safe for concurrent use.
type Balancer struct {
	config Config

	mu       sync.Mutex
	backends map[netip.AddrPort]*backend
}

type backend struct {
	// healthy is false until a check has passed.
	healthy, checking bool
	failures          int
	conns             map[*conn]bool
}

// New returns a balancer that tries the servers in their order, until Run has learnt better.
func New(config Config) *Balancer {
	return &Balancer{config: config, backends: map[netip.AddrPort]*backend{}}
}

// Run checks the servers until ctx ends. It cuts the connections to one that has left the list, and to one that is unhealthy while another is not.
func (b *Balancer) Run(ctx context.Context) error {
	var checks sync.WaitGroup
	defer checks.Wait()
	ticks := time.NewTicker(b.config.Interval)
	defer ticks.Stop()
	for {
		for _, address := range b.due() {
			checks.Go(func() { b.check(ctx, address) })
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
	}
}

// due forgets the servers that have left, and returns those to check. An only one needs no check.
func (b *Balancer) due() (addresses []netip.AddrPort) {
	b.mu.Lock()
	defer b.mu.Unlock()
	listed := b.config.Backends()
	for address, known := range b.backends {
		if !slices.Contains(listed, address) {
			known.cut()
			delete(b.backends, address)
		}
	}
	for _, address := range listed {
		if known := b.backend(address); len(listed) > 1 && !known.checking {
			known.checking, addresses = true, append(addresses, address)
		}
	}
	return addresses
}

func (b *Balancer) backend(address netip.AddrPort) *backend {
	if b.backends[address] == nil {
		b.backends[address] = &backend{conns: map[*conn]bool{}}
	}
	return b.backends[address]
}

func (b *Balancer) check(ctx context.Context, address netip.AddrPort) {
	asking, cancel := context.WithTimeout(ctx, b.config.Patience)
	defer cancel()
	err := b.config.Check(asking, address)

	b.mu.Lock()
	defer b.mu.Unlock()
	known := b.backend(address)
	if known.checking = false; ctx.Err() != nil {
		return
	} else if err == nil {
		known.healthy, known.failures = true, 0
		return
	} else if known.failures++; known.failures < failuresToDrop {
		return
	}
	if known.healthy {
		slog.Warn("a server is unhealthy", "server", address, "error", err)
	}
	known.healthy = false
	// When all are slow, moving their clients around would only slow them more.
	for _, other := range b.backends {
		if other.healthy && other.failures == 0 {
			known.cut()
		}
	}
}

func (k *backend) cut() {
	for open := range k.conns {
		_ = open.SetLinger(0) // A frozen server would never take what is left to send.
		open.TCPConn.Close()
	}
	clear(k.conns)
}

// Ranked lists the servers in the order in which Connect tries them: the healthy, those in doubt, and the rest.
func (b *Balancer) Ranked() []netip.AddrPort {
	b.mu.Lock()
	defer b.mu.Unlock()
	rank := func(address netip.AddrPort) int {
		if known := b.backend(address); known.healthy {
			return known.failures
		}
		return failuresToDrop
	}
	listed := slices.Clone(b.config.Backends())
	slices.SortStableFunc(listed, func(one, other netip.AddrPort) int { return rank(one) - rank(other) })
	return listed
}

// Connect also tries the servers that look dead, since the checks may be what is wrong.
func (b *Balancer) Connect(ctx context.Context) (net.Conn, error) {
	var failures []error
	ranked := b.Ranked()
	for i, address := range ranked {
		patience := b.config.Patience
		if i == len(ranked)-1 {
			patience *= 5
		}
		opened, err := b.dial(ctx, address, patience)
		if err == nil {
			return opened, nil
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 {
		return nil, errors.New("there is no server to connect to")
	}
	return nil, errors.Join(failures...)
}

// Forward is Connect as a forward.Dialer.
func (b *Balancer) Forward(ctx context.Context, _ string, _ netip.AddrPort) (net.Conn, error) {
	return b.Connect(ctx)
}

func (b *Balancer) dial(ctx context.Context, address netip.AddrPort, patience time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	opened, err := b.config.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stream, isTCP := opened.(*net.TCPConn)
	if !isTCP {
		return nil, errors.Join(fmt.Errorf("the connection to %s is not the kernel's", address), opened.Close())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	tracked := &conn{TCPConn: stream, balancer: b, backend: b.backend(address)}
	tracked.backend.conns[tracked] = true
	return tracked, nil
}

// conn embeds the kernel's kind, so that it can still be half closed and spliced.
type conn struct {
	*net.TCPConn
	balancer *Balancer
	backend  *backend
}

func (c *conn) Close() error {
	c.balancer.mu.Lock()
	delete(c.backend.conns, c)
	c.balancer.mu.Unlock()
	return c.TCPConn.Close()
}
