package forward

import (
	"container/list"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	maxDatagram = 1 << 16
	// maxFlows is per table. One more evicts the flow that has been quiet longest.
	maxFlows = 4096
	// flowIdleTime matches Linux's connection tracking for UDP streams.
	flowIdleTime = 2 * time.Minute
)

// datagramBuffers are borrowed only while a datagram is at hand, so idle flows hold none.
var datagramBuffers = sync.Pool{New: func() any { return new([maxDatagram]byte) }}

// Flow is one sender's datagram conversation with a target.
type Flow struct {
	// Target is a connected kernel socket.
	Target net.Conn
	// Answer receives each datagram from the target, and must not keep it.
	Answer func([]byte)
	// Refused, if set, is called when the target reports that its port is closed.
	Refused func()
}

// Flows gives each sender of datagrams a socket of its own, as a NAT does.
type Flows[Key comparable] struct {
	limit    int
	idleTime time.Duration

	mutex  sync.Mutex
	byKey  map[Key]*list.Element
	byUse  list.List // of *openFlow[Key], the latest used first
	closed bool
}

type openFlow[Key comparable] struct {
	Flow
	key    Key
	raw    syscall.RawConn
	expiry *time.Timer
}

// NewFlows returns an empty table.
func NewFlows[Key comparable]() *Flows[Key] {
	return &Flows[Key]{limit: maxFlows, idleTime: flowIdleTime, byKey: map[Key]*list.Element{}}
}

// Send passes a datagram on without waiting for room. It calls open for a new sender.
func (f *Flows[Key]) Send(key Key, payload []byte, open func() (Flow, error)) error {
	flow, err := f.find(key, open)
	if err != nil {
		return err
	}
	var sendErr error
	err = flow.raw.Write(func(fd uintptr) bool {
		_, sendErr = syscall.Write(int(fd), payload)
		// That error is about an earlier datagram, and this one has not been sent.
		if errors.Is(sendErr, syscall.ECONNREFUSED) {
			_, sendErr = syscall.Write(int(fd), payload)
		}
		return true
	})
	return errors.Join(err, sendErr)
}

// Close ends every flow.
func (f *Flows[Key]) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.closed = true
	for _, element := range f.byKey {
		f.remove(element)
	}
}

func (f *Flows[Key]) find(key Key, open func() (Flow, error)) (*openFlow[Key], error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		return nil, net.ErrClosed
	}
	if element := f.byKey[key]; element != nil {
		return f.renew(element), nil
	}
	if len(f.byKey) >= f.limit {
		f.remove(f.byUse.Back())
	}
	opened, err := open()
	if err != nil {
		return nil, err
	}
	raw, err := rawSocket(opened.Target)
	if err != nil {
		opened.Target.Close()
		return nil, err
	}
	flow := &openFlow[Key]{Flow: opened, key: key, raw: raw}
	element := f.byUse.PushFront(flow)
	f.byKey[key] = element
	// The timer and the reader can outlive the flow's place in the table.
	ifOpen := func(action func()) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if f.byKey[key] == element {
			action()
		}
	}
	end := func() { ifOpen(func() { f.remove(element) }) }
	flow.expiry = time.AfterFunc(f.idleTime, end)
	go func() {
		defer end()
		for flow.receive() {
			ifOpen(func() { f.renew(element) })
		}
	}()
	return flow, nil
}

func (f *Flows[Key]) renew(element *list.Element) *openFlow[Key] {
	flow := element.Value.(*openFlow[Key])
	flow.expiry.Reset(f.idleTime)
	f.byUse.MoveToFront(element)
	return flow
}

func (f *Flows[Key]) remove(element *list.Element) {
	flow := f.byUse.Remove(element).(*openFlow[Key])
	delete(f.byKey, flow.key)
	flow.expiry.Stop()
	flow.Target.Close()
}

// receive waits for one datagram and hands it on. It reports whether the flow goes on.
func (o *openFlow[Key]) receive() bool {
	var buffer *[maxDatagram]byte
	var size int
	var readErr error
	err := o.raw.Read(func(fd uintptr) bool {
		buffer = datagramBuffers.Get().(*[maxDatagram]byte)
		if size, readErr = syscall.Read(int(fd), buffer[:]); readErr != nil {
			datagramBuffers.Put(buffer)
		}
		return !errors.Is(readErr, syscall.EAGAIN)
	})
	if err != nil {
		return false
	}
	switch {
	case readErr == nil:
		o.Answer(buffer[:size])
		datagramBuffers.Put(buffer)
	case errors.Is(readErr, syscall.ECONNREFUSED):
		if o.Refused != nil {
			o.Refused()
		}
		// A new socket gets a new verdict from connection tracking, which may have a backend by then.
		return false
	}
	// Other errors tell of one datagram's fate, such as being too large for the path.
	return true
}

func rawSocket(conn net.Conn) (syscall.RawConn, error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("%T is not a kernel socket", conn)
	}
	return socket.SyscallConn()
}
