package forward

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

const (
	// DialTimeout bounds the wait for a target that does not answer.
	DialTimeout = 30 * time.Second
	// maxConnections is per port. Further clients wait in the kernel's backlog.
	maxConnections = 4096
	// maxDials is per port, and lower because a dial in another namespace holds a thread.
	maxDials = 256
	// retryDelay keeps a socket's loop from spinning while file descriptors are short.
	retryDelay = 50 * time.Millisecond
)

type tcpServer struct{ *net.TCPListener }

func listenTCP(network string, rule Rule) (server, error) {
	var config net.ListenConfig
	if rule.Floating {
		config.Control = func(_, _ string, socket syscall.RawConn) (err error) {
			reached := socket.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.SOL_IP, syscall.IP_FREEBIND, 1) })
			return errors.Join(reached, err)
		}
	}
	listener, err := config.Listen(context.Background(), network, rule.Listen.String())
	if err != nil {
		return nil, err
	}
	return tcpServer{listener.(*net.TCPListener)}, nil
}

func (s tcpServer) serve(ctx context.Context, connect connector) {
	connections := make(chan struct{}, maxConnections)
	dials := make(chan struct{}, maxDials)
	for {
		client, err := s.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(retryDelay)
			continue
		}
		connections <- struct{}{}
		dials <- struct{}{}
		go func() {
			defer func() { <-connections }()
			target, err := connect(ctx)
			<-dials
			if err != nil {
				reset(client)
				return
			}
			Join(ctx, client, target)
		}()
	}
}

// Join copies between two streams until both directions have ended or ctx has,
// and closes them. A half-close passes through, and so does a reset.
// Between two kernel sockets, the data is spliced and never enters the process.
func Join(ctx context.Context, a, b net.Conn) {
	abort := func() {
		reset(a)
		reset(b)
	}
	defer context.AfterFunc(ctx, abort)()
	back := make(chan error, 1)
	go func() { back <- pump(a, b) }()
	if errors.Join(pump(b, a), <-back) != nil {
		abort()
		return
	}
	a.Close()
	b.Close()
}

func pump(to, from net.Conn) error {
	if _, err := io.Copy(to, from); err != nil {
		// End the other direction, but let it deliver what has arrived: a server
		// that hangs up on an upload has often said why.
		if stream, ok := to.(interface{ CloseRead() error }); ok {
			_ = stream.CloseRead()
		}
		deadline := time.Now().Add(time.Second)
		return errors.Join(err, to.SetReadDeadline(deadline), from.SetWriteDeadline(deadline))
	}
	if stream, ok := to.(interface{ CloseWrite() error }); ok {
		return stream.CloseWrite()
	}
	return to.Close()
}

// reset closes a stream so that its peer sees an error, not a clean end.
func reset(conn net.Conn) {
	if stream, ok := conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = stream.SetLinger(0) // Fails only if it is closed already.
	}
	conn.Close()
}
