package gateway

import (
	"context"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// maxConnections is per cluster, and counts those in the making. One more is refused.
	maxConnections = 8192
	// keepAliveTime finds the connections of pods that vanished without a word.
	keepAliveTime = 30 * time.Second
)

func (u *uplink) newTCPForwarder(ctx context.Context, netstack *stack.Stack) *tcp.Forwarder {
	connections := make(chan struct{}, maxConnections)
	const defaultWindow = 0
	return tcp.NewForwarder(netstack, defaultWindow, 2*maxConnections, func(request *tcp.ForwarderRequest) {
		select {
		case connections <- struct{}{}:
			u.forwardTCP(ctx, request)
			<-connections
		default:
			request.Complete(true)
		}
	})
}

// forwardTCP answers the SYN only once the outside has, so a closed port looks closed.
func (u *uplink) forwardTCP(ctx context.Context, request *tcp.ForwarderRequest) {
	to := endpointsOf(request.ID()).outside
	if isHosts(to.Addr()) && !u.firewall.Admits(ctx, spec.TCP, to) {
		request.Complete(true)
		return
	}
	outside, err := dialHost(ctx, "tcp", to)
	if err != nil {
		request.Complete(true)
		return
	}
	var queue waiter.Queue
	endpoint, handshakeErr := request.CreateEndpoint(&queue)
	request.Complete(handshakeErr != nil)
	if handshakeErr != nil {
		outside.Close()
		return
	}
	idle, interval := tcpip.KeepaliveIdleOption(keepAliveTime), tcpip.KeepaliveIntervalOption(keepAliveTime)
	_ = endpoint.SetSockOpt(&idle) // TCP endpoints accept both options in every state.
	_ = endpoint.SetSockOpt(&interval)
	endpoint.SocketOptions().SetKeepAlive(true)
	forward.Join(ctx, insideConn{gonet.NewTCPConn(&queue, endpoint), endpoint}, outside)
}

// insideConn is the cluster's side of a connection.
type insideConn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
}

// SetLinger lets forward.Join pass a reset on.
func (c insideConn) SetLinger(seconds int) error {
	c.endpoint.SocketOptions().SetLinger(tcpip.LingerOption{Enabled: true, Timeout: time.Duration(seconds) * time.Second})
	return nil
}
