// Package fairness shares the operator's ports out by the callers' addresses.
//
// Any pod can reach those ports, and the API server shows no credentials to a
// conversion webhook. But a pod cannot call from another's address.
package fairness

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// A body above largeBody takes a turn, which bounds the operator's memory.
	largeBody = 1 << 20
	// smallAtOnce is for each address. Each has one turn.
	smallAtOnce = 4
	// strangersTurns is for all addresses together that are not preferred. With
	// two, no one pod holds up an API server that the operator does not know.
	strangersTurns = 2
	// strangersTime is how long such a turn may take to send, and again to be answered.
	strangersTime = 10 * time.Second
)

// Gate decides whose turn it is. Its preferred addresses never wait for others.
type Gate struct {
	strangers chan struct{}

	mu        sync.Mutex
	preferred []netip.Addr
	lanes     map[netip.Addr]*lane
}

// lane exists while an address has requests.
type lane struct {
	small, large chan struct{}
	requests     int
}

// NewGate returns a gate that prefers nobody.
func NewGate() *Gate {
	return &Gate{strangers: make(chan struct{}, strangersTurns), lanes: map[netip.Addr]*lane{}}
}

// Prefer adds an address from which no ordinary pod can call.
func (g *Gate) Prefer(address netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.preferred = append(g.preferred, address.Unmap())
}

func (g *Gate) prefers(address netip.Addr) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Contains(g.preferred, address)
}

// Handler makes requests wait for their turn before their bodies are read.
func (g *Gate) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := addressOf(r.RemoteAddr)
		own := g.enter(caller)
		defer g.leave(caller)
		large, stranger := r.ContentLength < 0 || r.ContentLength > largeBody, !g.prefers(caller)
		var turns []chan struct{}
		switch {
		case large && stranger:
			turns = append(turns, own.large, g.strangers)
		case large:
			turns = append(turns, own.large)
		case stranger:
			turns = append(turns, own.small)
		}
		for _, turn := range turns {
			select {
			case turn <- struct{}{}:
				defer func() { <-turn }()
			case <-r.Context().Done():
				return
			case <-closed(r.Context()):
				return
			}
		}
		if large && stranger {
			// Only a connection that has gone refuses a deadline.
			control := http.NewResponseController(w)
			_, _ = control.SetReadDeadline(time.Now().Add(strangersTime)), control.SetWriteDeadline(time.Now().Add(2*strangersTime))
		}
		next.ServeHTTP(w, r)
	})
}

func (g *Gate) enter(caller netip.Addr) *lane {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes[caller] == nil {
		g.lanes[caller] = &lane{small: make(chan struct{}, smallAtOnce), large: make(chan struct{}, 1)}
	}
	g.lanes[caller].requests++
	return g.lanes[caller]
}

func (g *Gate) leave(caller netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes[caller].requests--; g.lanes[caller].requests == 0 {
		delete(g.lanes, caller)
	}
}

func addressOf(remote string) netip.Addr {
	address, _ := netip.ParseAddrPort(remote) // Callers with none share a lane.
	return address.Addr().Unmap()
}

type closedKey struct{}

// closed reports that the request's connection was closed. The request's own context does not while its body is unread.
func closed(ctx context.Context) <-chan struct{} {
	done, _ := ctx.Value(closedKey{}).(chan struct{})
	return done
}
