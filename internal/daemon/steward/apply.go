package steward

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// trialPatience outlasts one node's changeover and its way back.
const trialPatience = 2 * silencePatience

var errOvertaken = &rpc.Error{Status: http.StatusConflict, Message: "another computer has changed the cluster meanwhile: run the command again"}

// apply changes running nodes first, so that it stores only what works. It stores a description
// before any sandbox starts or stops, so the next keeper finishes what this one began.
func (s *Steward) apply(ctx context.Context, change keeperapi.Change) (applied keeperapi.Applied, err error) {
	unlock, err := s.seat.Lock(ctx)
	if err != nil {
		return applied, err
	}
	defer unlock()
	before := s.seat.Record()
	change.Cluster.Name = before.Description.Name // A connected computer may know it by another.
	if change.Put, err = place(*before.Cluster(), change.Put); err != nil {
		return applied, err
	}
	wanted := change.Over(before.Machines)
	if err := checkChange(before, change, wanted); err != nil {
		return applied, err
	}
	t := &trial{Steward: s, order: change, before: before, wanted: before.With(wanted)}
	if err := t.run(ctx, wanted); err != nil {
		// A control plane that restarts in its own changeover is asked again, and goes on.
		if !wanted.Detached || ctx.Err() == nil {
			t.undo(context.WithoutCancel(ctx))
		}
		return applied, err
	}
	if err = s.seat.TakeUp(ctx, before.Cluster(), wanted); err == nil {
		err = s.enforceRevocations(ctx, before.Refusal())
	}
	// The change is stored, so a second attempt would not see who has gone.
	return keeperapi.Applied{Put: change.Put}, errors.Join(err, s.cutOffRevoked(ctx, before.Cluster()))
}

// checkChange matters once commands come from several computers, and so share no lock.
func checkChange(before record.Record, change keeperapi.Change, wanted *spec.Cluster) error {
	stored := before.Cluster()
	if len(wanted.ControlPlanes()) == 0 {
		return errors.New("a cluster needs a control plane: add another first, with `raftup enroll --control-plane`")
	} else if !stored.Detached {
		return nil
	}
	if settings := keeperapi.SettingsOf(stored); settings != change.Base && settings != keeperapi.SettingsOf(wanted) {
		return fmt.Errorf("%w; if this stays, the cluster has settings that only a newer raftup knows", errOvertaken)
	} else if len(wanted.Nodes) > 0 || !wanted.Detached || wanted.ID != stored.ID {
		return errors.New("the cluster has left the computer that made it, and has no sandboxes: add machines with `raftup enroll`")
	}
	for _, machine := range change.Put {
		if _, err := stored.MachineOf(machine.Host()); err != nil {
			return fmt.Errorf("%s: %w: run the command again", machine.Name, err)
		}
	}
	return nil
}

// trial is one change on its way to being stored.
type trial struct {
	*Steward
	order          keeperapi.Change
	before, wanted record.Record
	// changed lists the nodes that would act differently.
	changed []string
}

func (t *trial) run(ctx context.Context, wanted *spec.Cluster) error {
	before := t.before.Cluster()
	for _, step := range []func() error{
		// A machine must leave etcd while its tunnel is still open, or two members would have no quorum to remove it.
		func() error {
			return t.removeMembers(ctx, func(name string) bool { return before.Machine(name) != nil })
		},
		func() error { return t.seat.Prepare(wanted, before) },
		func() error { return t.changeNodes(ctx) },
		func() error { return t.markNodes(ctx, before, wanted) },
		func() error { return t.writeOwnHosts(ctx) },
		func() error {
			return t.removeMembers(ctx, func(name string) bool { return before.Machine(name) == nil })
		},
		func() error { return t.seat.Keep(wanted) },
		func() error { return t.store(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// hold keeps the leader and other commands off for one more step.
func (t *trial) hold(ctx context.Context) error {
	return t.change(ctx, func(stored *record.Record) error {
		if err := t.checkAlone(*stored); err != nil {
			return err
		}
		stored.Trial = record.Trial{Attempt: t.order.Attempt, By: t.order.By, Until: time.Now().Add(trialPatience)}
		return nil
	})
}

// checkAlone lets a computer take over its own trial, since its commands take turns.
func (t *trial) checkAlone(stored record.Record) error {
	if !stored.Description.Detached {
		return nil
	} else if stored.Trial.UnderWay() && stored.Trial.By != t.order.By {
		return fmt.Errorf("a command from another computer is changing the cluster: try again when it has ended, or after %s", stored.Trial.Until.Format(time.RFC3339))
	} else if !spec.Alike(stored.Description, t.before.Description) {
		return errOvertaken
	}
	return nil
}

func (t *trial) writeOwnHosts(ctx context.Context) error {
	// While the record is ahead, the API may not know the Hosts' fields yet, and gets them all once it does.
	if t.before.Ahead || len(t.order.Put)+len(t.order.Forget) == 0 {
		return nil
	} else if err := t.hold(ctx); err != nil {
		return err
	}
	return t.writeHosts(ctx, t.order.Put, t.order.Forget)
}

// removeMembers takes some of the control planes that go out of etcd, one at a time.
func (t *trial) removeMembers(ctx context.Context, due func(name string) bool) error {
	staying := t.wanted.Cluster().ControlPlanes()
	for _, node := range t.before.Cluster().ControlPlanes() {
		if slices.Contains(spec.Names(staying), node.Name) || !due(node.Name) {
			continue
		}
		if _, err := reach.CallAny(ctx, t.reach, time.Minute, staying, agentapi.RemoveMember, node.Name); err != nil {
			return fmt.Errorf("take %s out of etcd: %w", node.Name, err)
		}
	}
	return nil
}

func (t *trial) store(ctx context.Context) error {
	return t.change(ctx, func(stored *record.Record) error {
		if err := t.checkAlone(*stored); err != nil {
			return err
		}
		*stored = stored.With(t.order.Over(stored.Machines))
		stored.Trial = record.Trial{}
		return nil
	})
}

// undo reports no failure, which would only repeat the first.
func (t *trial) undo(ctx context.Context) {
	before := t.before.Cluster()
	_ = t.seat.Prepare(before, before)
	if t.seat.Record().Trial.Attempt != t.order.Attempt {
		return // It has reached no node.
	}
	t.putBack(ctx, t.before, t.changed)
	_ = t.change(ctx, func(stored *record.Record) error {
		if stored.Trial.Attempt == t.order.Attempt {
			stored.Trial = record.Trial{}
		}
		return nil
	})
}
