package fairness

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// strangersConnections is what one port holds for all addresses that are not preferred.
const strangersConnections = 512

// Listener makes room for a new connection by closing the oldest one of the
// address that has the most. The server's ConnContext must be this package's.
func (g *Gate) Listener(inner net.Listener) net.Listener {
	return &listener{Listener: inner, gate: g, open: map[netip.Addr][]*connection{}}
}

type listener struct {
	net.Listener
	gate *Gate

	mu   sync.Mutex
	open map[netip.Addr][]*connection
}

type connection struct {
	net.Conn
	closed chan struct{}
	forget func()
}

func (c *connection) Close() error {
	c.forget()
	return c.Conn.Close()
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	caller := addressOf(conn.RemoteAddr().String())
	if l.gate.prefers(caller) {
		return conn, nil
	}
	counted := &connection{Conn: conn, closed: make(chan struct{})}
	counted.forget = sync.OnceFunc(func() {
		close(counted.closed)
		l.remove(caller, counted)
	})
	if surplus := l.add(caller, counted); surplus != nil {
		surplus.Close()
	}
	return counted, nil
}

func (l *listener) add(caller netip.Addr, conn *connection) (surplus *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[caller] = append(l.open[caller], conn)
	var most []*connection
	total := 0
	for _, connections := range l.open {
		if total += len(connections); len(connections) > len(most) {
			most = connections
		}
	}
	if total <= strangersConnections {
		return nil
	}
	return most[0]
}

func (l *listener) remove(caller netip.Addr, conn *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[caller] = slices.DeleteFunc(l.open[caller], func(other *connection) bool { return other == conn }); len(l.open[caller]) == 0 {
		delete(l.open, caller)
	}
}

// ConnContext lets a waiting request notice that its connection was closed to make room.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if secured, isTLS := conn.(*tls.Conn); isTLS {
		conn = secured.NetConn()
	}
	if counted, isCounted := conn.(*connection); isCounted {
		return context.WithValue(ctx, closedKey{}, counted.closed)
	}
	return ctx
}
