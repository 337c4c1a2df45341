package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/protocol/keeperapi"
)

const freezeLimit = 30 * time.Second

// freeze is one that is in force.
type freeze struct {
	id      string
	groups  []cgroup.Group
	renewed chan struct{}
}

func (k *keeper) handleFreezes(mux *http.ServeMux) {
	k.thaw() // The last keeper may have crashed in a freeze.
	var current atomic.Pointer[freeze]
	keeperapi.HoldFreeze.Handle(mux, func(ctx context.Context, id string) (rpc.Nothing, error) {
		// No node is started or stopped meanwhile, and freezes take turns.
		k.applying.Lock()
		defer k.applying.Unlock()
		defer k.thaw()
		groups, err := k.freeze(ctx)
		if err != nil {
			return rpc.Nothing{}, err
		}
		held := &freeze{id: id, groups: groups, renewed: make(chan struct{}, 1)}
		current.Store(held)
		defer current.Store(nil)
		return rpc.Nothing{}, held.awaitEnd(ctx)
	})
	keeperapi.RenewFreeze.Handle(mux, func(_ context.Context, id string) (bool, error) {
		held := current.Load()
		return held != nil && held.id == id && held.renew(), nil
	})
}

// freeze need not stop all nodes at one instant: none can act on what a frozen one has not yet done.
func (k *keeper) freeze(ctx context.Context) ([]cgroup.Group, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, freezeLimit, errors.New("one of its processes hangs in the kernel, as on a dead network mount"))
	defer cancel()
	var groups []cgroup.Group
	var freezing errgroup.Group
	for _, node := range k.cluster().Started() {
		group := k.cgroup.Child(node.Name)
		groups = append(groups, group)
		freezing.Go(func() error {
			if err := group.Freeze(ctx); errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%[1]s is not running: see `raftup status`, or leave it off with `raftup node stop %[1]s`", node.Name)
			} else if err != nil {
				return fmt.Errorf("freeze %s: %w", node.Name, err)
			}
			return nil
		})
	}
	return groups, freezing.Wait()
}

func (k *keeper) thaw() {
	for _, node := range k.cluster().Nodes {
		if err := k.cgroup.Child(node.Name).Thaw(); err != nil {
			slog.Error("cannot thaw a node", "node", node.Name, "error", err)
		}
	}
}

func (f *freeze) awaitEnd(ctx context.Context) error {
	for {
		select {
		case <-f.renewed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(keeperapi.FreezeLease):
			return fmt.Errorf("this command gave no sign of life for %s: try again", keeperapi.FreezeLease)
		}
	}
}

// renew looks at the cgroups, since a sandbox that has crashed is made anew, and thawed.
func (f *freeze) renew() bool {
	select {
	case f.renewed <- struct{}{}:
	default:
	}
	for _, group := range f.groups {
		if !group.Frozen() {
			return false
		}
	}
	return true
}
