package steward

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/spec"
)

// silencePatience is how long an agent may be away while its node changes, and perhaps goes back.
const silencePatience = 5 * time.Minute

const restartPatience = 20 * time.Second

// compare sorts the nodes that run and stay into those that would act differently, with the control planes
// first, and those that only have other nodes to turn to. A new role needs keys, and so comes over SSH.
func compare(before, wanted record.Record, releasesDir string) (changed, told []string, err error) {
	members := wanted.Cluster().Members()
	slices.SortStableFunc(members, func(one, other spec.Node) int { return cmp.Compare(one.Role, other.Role) })
	for _, node := range members {
		if was, unknown := before.Cluster().Member(node.Name); unknown != nil || was.Stopped || node.Stopped || was.Role != node.Role {
			continue
		}
		old, oldErr := before.ConfigOf(node.Name, releasesDir)
		next, nextErr := wanted.ConfigOf(node.Name, releasesDir)
		if err := errors.Join(oldErr, nextErr); err != nil {
			return nil, nil, err
		} else if old.Stamp() != next.Stamp() {
			changed = append(changed, node.Name)
		} else if !slices.Equal(old.ControlPlanes, next.ControlPlanes) || !slices.Equal(old.Registries, next.Registries) {
			told = append(told, node.Name)
		}
	}
	return changed, told, nil
}

// changeNodes goes from node to node, and stops at the first that fails.
func (t *trial) changeNodes(ctx context.Context) error {
	changed, told, err := compare(t.before, t.wanted, t.releasesDir)
	if err != nil {
		return err
	}
	for _, name := range changed {
		if err := t.hold(ctx); err != nil {
			return err
		}
		t.changed = append(t.changed, name)
		if err := t.converge(ctx, t.wanted, name, t.order.Attempt); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(told) == 0 {
		return nil
	} else if err := t.hold(ctx); err != nil {
		return err
	}
	t.changed = append(t.changed, told...)
	var telling sync.WaitGroup
	for _, name := range told {
		// One that misses this hears it at a visit or as it boots.
		telling.Go(func() {
			if config, err := t.wanted.ConfigOf(name, t.releasesDir); err == nil {
				_, _ = reach.Call(ctx, t.reach, reach.AgentPatience, config.Node, agentapi.Converge, agentapi.Order{Config: config})
			}
		})
	}
	telling.Wait()
	return nil
}

// PutBack has a node run what is stored.
func (s *Steward) PutBack(ctx context.Context, name string) {
	s.putBack(ctx, s.seat.Record(), []string{name})
}

// putBack costs nothing on a node that has not changed, or has gone back by itself.
func (s *Steward) putBack(ctx context.Context, stored record.Record, names []string) {
	for _, name := range names {
		if err := s.converge(ctx, stored, name, rand.Text()); err != nil {
			slog.Error("cannot put a node back to its stored configuration", "node", name, "error", err)
		}
	}
}

// converge passes over a node that is away. A sandbox gets its configuration when it boots, and a machine at a later visit.
func (s *Steward) converge(ctx context.Context, wanted record.Record, name, attempt string) error {
	config, err := wanted.ConfigOf(name, s.releasesDir)
	if err != nil {
		return err
	}
	var (
		progress agentapi.Progress
		answered bool
		heard    = time.Now()
	)
	if waitErr := service.Await(ctx, func(ctx context.Context) bool {
		if progress, err = reach.Call(ctx, s.reach, reach.AgentPatience, config.Node, agentapi.Converge, agentapi.Order{Config: config, Attempt: attempt}); err == nil {
			answered, heard = true, time.Now()
			return progress.Done || progress.Failure != ""
		}
		refusal, refused := errors.AsType[*rpc.Error](err)
		// A control plane may only be restarting, in the changeover of a call that was cut. The next must not join it.
		mayReturn := config.Role == spec.ControlPlane && time.Since(heard) < restartPatience
		isAway := config.Kind == nodeconfig.Machine && !answered && !mayReturn || config.Kind == nodeconfig.Sandbox && !s.seat.Runs(name)
		if isAway && (!refused || refusal.Status == http.StatusNotFound) {
			err = nil
		}
		return err == nil || refused || time.Since(heard) > silencePatience
	}); waitErr != nil {
		return waitErr
	}
	if progress.Failure != "" {
		return errors.New(progress.Failure)
	}
	return err
}
