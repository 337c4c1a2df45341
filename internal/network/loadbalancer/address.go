package loadbalancer

import (
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"net"
	"net/netip"
	"syscall"

	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/spec"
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

// nameOf tells a Service from those of other clusters, and of other users' clusters of the same name.
func nameOf(cluster, service string) string {
	if userns.Unprivileged() {
		cluster = fmt.Sprint(userns.Self().UID, "/", cluster)
	}
	return cluster + "/" + service
}

// candidates starts at a hash of the name, so that a Service gets the same
// address when it, or its cluster, is made again.
func candidates(name string) iter.Seq[netip.Addr] {
	block := spec.LoadBalancerRange()
	size := 1 << (32 - block.Bits())
	hash := fnv.New32a()
	hash.Write([]byte(name))
	start := int(hash.Sum32() % uint32(size))
	return func(yield func(netip.Addr) bool) {
		for step := range size {
			address := spec.Nth(block, (start+step)%size)
			// These work, but look like network and broadcast addresses.
			if last := address.As4()[3]; last != 0 && last != 255 && !yield(address) {
				return
			}
		}
	}
}

// likelyCandidates outnumbers the addresses that a Service ever finds taken in a row.
const likelyCandidates = 16

// isOwn tells an address that the name was given from one that a clone has inherited.
func isOwn(name string, address netip.Addr) bool {
	tried := 0
	for candidate := range candidates(name) {
		if tried++; candidate == address || tried == likelyCandidates {
			return candidate == address
		}
	}
	return false
}

func acquireFor(name string) (*lease, error) {
	for address := range candidates(name) {
		if lease, err := acquire(address); !errors.Is(err, errHeld) {
			return lease, err
		}
	}
	return nil, fmt.Errorf("every address in %s is taken", spec.LoadBalancerRange())
}

func (l *lease) release() {
	if l != nil {
		l.socket.Close()
	}
}
