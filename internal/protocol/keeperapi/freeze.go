package keeperapi

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/home"
)

// The keeper freezes the nodes on behalf of the CLI, because it outlives it.
// Each call names a freeze by a random word.
var (
	// HoldFreeze freezes the nodes until its caller hangs up, or stops renewing the freeze.
	HoldFreeze = rpc.Method[string, rpc.Nothing]{Path: "/freeze/hold"}
	// RenewFreeze reports whether the nodes are frozen, and have been since the freeze began.
	RenewFreeze = rpc.Method[string, bool]{Path: "/freeze/renew"}
)

const (
	// FreezeLease is how long a freeze outlasts a caller that is suspended.
	FreezeLease   = 20 * time.Second
	renewInterval = time.Second
)

// WhileFrozen runs work while every process of the cluster's sandboxes stands
// still. It fails if they did not do so from first to last.
func WhileFrozen(ctx context.Context, folder home.Cluster, work func(context.Context) error) error {
	keeper, id := Connect(folder), rand.Text()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		_, err := HoldFreeze.Call(ctx, keeper, id)
		cancel(fmt.Errorf("the keeper could not hold the cluster still: %w", err))
	}()
	renew := func(ctx context.Context) bool {
		frozen, _ := RenewFreeze.Call(ctx, keeper, id) // The call above tells why.
		return frozen
	}
	if err := service.Await(ctx, renew); err != nil {
		return err
	}
	go func() {
		for ticks := time.Tick(renewInterval); ctx.Err() == nil; <-ticks {
			renew(ctx)
		}
	}()
	if err := work(ctx); err != nil {
		return err
	}
	if !renew(ctx) {
		cancel(errors.New("the cluster did not stand still throughout: try again"))
	}
	return context.Cause(ctx)
}
