package loadbalancer

import (
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"net/netip"
	"syscall"

	"raftup.dev/raftup/internal/spec"
)

// lease holds an address against every cluster on the machine. It is an abstract
// Unix socket, which the kernel frees when the keeper ends in any way.
type lease struct {
	address netip.Addr
	socket  net.PacketConn
}

var errHeld = errors.New("another Service on this machine has it")

func acquire(address netip.Addr) (*lease, error) {
	if !spec.LoadBalancerRange().Contains(address) {
		return nil, fmt.Errorf("it is not an address in %s", spec.LoadBalancerRange())
	}
	socket, err := net.ListenPacket("unixgram", "@raftup/load-balancer/"+address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, errHeld
	} else if err != nil {
		return nil, err
	}
	return &lease{address, socket}, nil
}

// acquireFor starts its search at a hash of the name, so that a Service gets the
// same address when it, or its cluster, is made again.
func acquireFor(name string) (*lease, error) {
	block := spec.LoadBalancerRange()
	size := 1 << (32 - block.Bits())
	hash := fnv.New32a()
	hash.Write([]byte(name))
	start := int(hash.Sum32() % uint32(size))
	for step := range size {
		address := spec.Nth(block, (start+step)%size)
		// These work, but look like network and broadcast addresses.
		if last := address.As4()[3]; last == 0 || last == 255 {
			continue
		}
		if lease, err := acquire(address); !errors.Is(err, errHeld) {
			return lease, err
		}
	}
	return nil, fmt.Errorf("every address in %s is taken", block)
}

func (l *lease) release() {
	if l != nil {
		l.socket.Close()
	}
}
