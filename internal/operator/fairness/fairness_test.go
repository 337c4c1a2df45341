package fairness

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"
)

// lab is a server whose handler reads each body, and so is held up by one that never comes.
type lab struct {
	address string
	reading chan struct{}
}

func newLab(t *testing.T, preferred string) *lab {
	gate := NewGate()
	gate.Prefer(netip.MustParseAddr(preferred))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &lab{listener.Addr().String(), make(chan struct{}, 4096)}
	server := &http.Server{ConnContext: ConnContext, Handler: gate.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.reading <- struct{}{}
		_, _ = io.Copy(io.Discard, r.Body)
	}))}
	go server.Serve(gate.Listener(listener)) //nolint:errcheck // It ends with the test.
	t.Cleanup(func() { server.Close() })
	return l
}

// announce sends a request's head from the given address.
func (l *lab) announce(t *testing.T, from string, size int) net.Conn {
	t.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", l.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n", size)
	return conn
}

func (l *lab) requireServed(t *testing.T, from string, size int) {
	t.Helper()
	conn := l.announce(t, from, size)
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write(make([]byte, size))
	if _, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil {
		t.Fatalf("%d bytes from %s: %v", size, from, err)
	}
}

func TestOneCallerHoldsUpNoOther(t *testing.T) {
	l := newLab(t, "127.0.0.9")
	first := l.announce(t, "127.0.0.2", largeBody+1)
	<-l.reading
	for range strangersConnections {
		l.announce(t, "127.0.0.2", largeBody+1)
		l.announce(t, "127.0.0.2", 10)
	}
	l.requireServed(t, "127.0.0.3", largeBody+1)
	l.requireServed(t, "127.0.0.3", 10)
	_ = first.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(first); err != nil {
		t.Errorf("the oldest connection was not closed to make room: %v", err)
	}
}

func TestPreferredCallerPassesAllStrangers(t *testing.T) {
	l := newLab(t, "127.0.0.9")
	// Their turns would take more than the minute that the call below waits.
	for i := range 40 {
		l.announce(t, fmt.Sprint("127.0.1.", i+1), largeBody+1)
	}
	for range strangersTurns {
		<-l.reading
	}
	l.requireServed(t, "127.0.0.9", largeBody+1)
}
