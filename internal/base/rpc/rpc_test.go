package rpc

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// crowd is a listener at which silent callers never stop arriving.
type crowd struct {
	net.Listener
	accepted atomic.Int32
}

func (c *crowd) Accept() (net.Conn, error) {
	if c.accepted.Add(1) > 2*maxConnections {
		return nil, net.ErrClosed
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func (*crowd) Close() error { return nil }

func TestSilentCallersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		callers := new(crowd)
		go func() { _ = ServeTLS(t.Context(), callers, new(tls.Config), http.NotFoundHandler()) }()
		synctest.Wait()
		if got := callers.accepted.Load(); got != maxConnections {
			t.Errorf("it holds %d connections", got)
		}
	})
}
