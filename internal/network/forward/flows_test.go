package forward

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"raftup.dev/raftup/internal/network/testnet"
)

// sender returns a function that sends through flows, and the sockets that it opened.
func sender(t *testing.T, flows *Flows[string]) (func(key string), map[string]net.Conn) {
	t.Cleanup(flows.Close)
	host := testnet.Host(t)
	echo := testnet.Echo(t, host, "127.0.0.1:0")
	sockets := map[string]net.Conn{}
	return func(key string) {
		// The flow may expire before the datagram is written.
		_ = flows.Send(key, []byte(key), func() (Flow, error) {
			sockets[key] = testnet.Dial(t, host, "udp", echo)
			return Flow{Target: sockets[key], Answer: func([]byte) {}}, sockets[key].SetDeadline(time.Time{})
		})
	}, sockets
}

func isClosed(conn net.Conn) bool { return errors.Is(conn.SetDeadline(time.Time{}), net.ErrClosed) }

func TestFullTableMakesRoom(t *testing.T) {
	flows := NewFlows[string]()
	flows.limit = 3
	send, sockets := sender(t, flows)
	for i := range 10 {
		send(fmt.Sprint(i))
	}
	open := 0
	for _, socket := range sockets {
		if !isClosed(socket) {
			open++
		}
	}
	if open != 3 || isClosed(sockets["9"]) {
		t.Errorf("%d sockets are open, want 3 with the newest among them", open)
	}
}

func TestIdleFlowEnds(t *testing.T) {
	flows := NewFlows[string]()
	flows.idleTime = 20 * time.Millisecond
	send, sockets := sender(t, flows)
	send("a")
	testnet.Eventually(t, func() error {
		if !isClosed(sockets["a"]) {
			return errors.New("the socket is still open")
		}
		return nil
	})
}
