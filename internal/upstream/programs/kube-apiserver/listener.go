package apiserver

import "net"

// lateListener has its address before it listens. Upstream's listens before the server makes an RSA key, which takes
// up to half a second. With this one, a node that can connect knows that the server is ready within a second.
type lateListener struct {
	net.Listener
	address *net.TCPAddr
}

func (l *lateListener) Addr() net.Addr { return l.address }

func (l *lateListener) listen() (err error) {
	l.Listener, err = net.ListenTCP("tcp", l.address)
	return err
}
