// Package historyapi holds the calls by which commands reach the histories that control planes record.
package historyapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/monitor/dashboard"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
)

// A control plane that is a machine answers these on its management port, from its own history.
var (
	Coverage = rpc.Method[rpc.Nothing, []history.Span]{Path: "/history/coverage"}
	Explain  = rpc.Method[Question, *why.Answer]{Path: "/history/explain"}
	Page     = rpc.Method[dashboard.Request, []byte]{Path: "/history/page"}
)

// Question is the request of Explain.
type Question struct {
	Kind state.Kind `json:"kind"`
	ID   string     `json:"id"`
}

// MergePath takes another history of the cluster as its body.
const MergePath = "/history/merge"

// Merge returns once a control plane's history holds all that is in the file.
func Merge(ctx context.Context, peer rpc.Peer, file string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	return rpc.Send(ctx, peer, MergePath, content)
}

const (
	// answerWithin is how long a control plane may take to say what it has seen.
	answerWithin = 3 * time.Second
	// lag is how far behind the others a history may end while its monitor still watches.
	lag = 15 * time.Second
)

// Witnesses are the control planes.
type Witnesses []rpc.Peer

// ranked puts first the one that has watched for longest without a break, since one that was away has missed what is most asked about.
func (w Witnesses) ranked(ctx context.Context) (Witnesses, error) {
	type witness struct {
		peer rpc.Peer
		last history.Span
		err  error
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	all := make([]witness, len(w))
	var group sync.WaitGroup
	for i, peer := range w {
		group.Go(func() {
			spans, err := Coverage.Call(ctx, peer, rpc.Nothing{})
			if all[i] = (witness{peer: peer, err: err}); len(spans) > 0 {
				all[i].last = spans[len(spans)-1]
			}
		})
	}
	group.Wait()
	var latest time.Time
	var failures []error
	for _, one := range all {
		if failures = append(failures, one.err); one.last.Until.After(latest) {
			latest = one.last.Until
		}
	}
	rank := func(one witness) time.Time {
		if one.last.Until.Before(latest.Add(-lag)) {
			return latest.Add(time.Second)
		}
		return one.last.Since
	}
	slices.SortStableFunc(all, func(a, b witness) int { return rank(a).Compare(rank(b)) })
	var ranked Witnesses
	for _, one := range all {
		if one.err == nil {
			ranked = append(ranked, one.peer)
		}
	}
	if len(ranked) == 0 {
		return nil, fmt.Errorf("no control plane offers its history (see `raftup status`): %w", errors.Join(failures...))
	}
	return ranked, nil
}

// Ask returns the answer of the best witness that has one, or else the best one's error.
func Ask[Request, Reply any](ctx context.Context, witnesses Witnesses, method rpc.Method[Request, Reply], request Request) (reply Reply, first error) {
	ranked, first := witnesses.ranked(ctx)
	for _, peer := range ranked {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		reply, err := method.Call(ctx, peer, request)
		if cancel(); err == nil {
			return reply, nil
		}
		first = cmp.Or(first, err)
	}
	return reply, first
}
