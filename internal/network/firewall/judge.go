package firewall

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"raftup.dev/raftup/internal/state/spec"
)

const (
	// rereadAfter is how soon a change of the firewall counts.
	rereadAfter = 2 * time.Second
	maxProbes   = 32
	maxVerdicts = 4096
)

// Judge says whether the firewall of a cluster's host would let pods in at a port.
//
// The gateway reaches the host's own addresses over loopback, which firewalls let
// through. So the Judge asks a copy of the firewall, at which pods arrive as on an enrolled machine.
type Judge struct {
	network  spec.Network
	probes   chan struct{}
	asking   singleflight.Group
	verdicts *cache.LRUExpireCache

	reading sync.Mutex
	read    time.Time

	// mu is held for reading while the replica is in use.
	mu      sync.RWMutex
	tables  []savedTable
	replica replica
	// failure closes every port, since the firewall might.
	failure error
}

// NewJudge does no work until it is asked.
func NewJudge(network spec.Network) *Judge {
	return &Judge{network: network, probes: make(chan struct{}, maxProbes), verdicts: cache.NewLRUExpireCache(maxVerdicts)}
}

// Close frees the copy. The context of any later call must have ended.
func (j *Judge) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.replica.close()
	j.replica, j.failure = replica{}, context.Canceled
}

// Admits takes one of the host's own addresses. It may wait for a fraction of a second.
func (j *Judge) Admits(ctx context.Context, protocol spec.Protocol, to netip.AddrPort) bool {
	j.follow(ctx)
	port := fmt.Sprint(to, "/", protocol)
	if verdict, known := j.verdicts.Get(port); known {
		return verdict == true
	}
	verdict, _, _ := j.asking.Do(port, func() (any, error) {
		j.probes <- struct{}{}
		defer func() { <-j.probes }()
		return j.probe(ctx, port, protocol, to), nil
	})
	return verdict == true
}

func (j *Judge) probe(ctx context.Context, port string, protocol spec.Protocol, to netip.AddrPort) bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if j.failure != nil || len(j.tables) == 0 {
		return j.failure == nil
	}
	admits, err := j.replica.admits(ctx, protocol, to)
	if err != nil {
		slog.Warn("cannot try a port in the copy of the host's firewall", "port", port, "error", err)
	}
	// A refusal may be a stall's, and is soon tried again. An open port is not, lest a rate limit count the tries.
	lasts := rereadAfter
	if admits {
		lasts = time.Hour
	}
	j.verdicts.Add(port, admits, lasts)
	return admits
}

// follow copies the firewall anew if it has changed.
func (j *Judge) follow(ctx context.Context) {
	j.reading.Lock()
	defer j.reading.Unlock()
	if time.Since(j.read) < rereadAfter {
		return
	}
	defer func() { j.read = time.Now() }()
	tables, err := saveInputTables(ctx)
	j.mu.RLock()
	same := err == nil && j.failure == nil && slices.Equal(tables, j.tables)
	j.mu.RUnlock()
	if same {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.replica.close()
	j.replica, j.tables = replica{}, tables
	j.verdicts.RemoveAll(func(any) bool { return true })
	if err == nil && len(tables) > 0 {
		j.replica, err = newReplica(ctx, tables, j.network)
	}
	if err != nil && j.failure == nil && ctx.Err() == nil {
		slog.Error("cannot copy the host's firewall, so the host's own addresses are closed to pods: --host-port opens a port", "error", err)
	}
	j.failure = err
}
