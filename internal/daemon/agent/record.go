package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/daemon/steward"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
)

// recordKey holds the record for the control planes that are machines.
const recordKey = database.Key("record")

// etcdPatience outlasts an election.
const etcdPatience = 10 * time.Second

// changeInEtcd passes on a record with the serial 0 if there is none.
func changeInEtcd(ctx context.Context, change func(record.Record) (record.Record, error)) (result record.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	var refusal error
	err = recordKey.Change(ctx, func(value []byte) ([]byte, error) {
		var stored record.Record
		if value != nil {
			if refusal = json.Unmarshal(value, &stored); refusal == nil && stored.FormatVersion > record.Format {
				refusal = &disk.NewerFormatError{Path: "the cluster's record", Found: stored.FormatVersion, Newest: record.Format}
			}
		}
		if refusal == nil {
			result, refusal = change(stored)
		}
		if refusal != nil || result.Serial == stored.Serial {
			return nil, nil
		}
		return json.Marshal(result)
	})
	if errors.Is(rpctypes.Error(err), rpctypes.ErrNoSpace) {
		return result, errors.New("etcd is full, and holds the cluster's settings and users too: first delete objects that you do not need")
	} else if err != nil {
		return result, fmt.Errorf("etcd does not answer, and may have lost its quorum: see `raftup status`: %w", err)
	}
	return result, refusal
}

func publishRecord(ctx context.Context, keepers record.Record) error {
	_, err := changeInEtcd(ctx, func(stored record.Record) (record.Record, error) {
		if stored.Description.Detached && stored.Description.Epoch >= keepers.Description.Epoch {
			return stored, errors.New("the cluster has been detached from its keeper")
		}
		return record.Newer(stored, keepers), nil
	})
	return err
}

// seat is a steward's on a machine.
type seat struct {
	steward.NoSandboxes
	agent *agent
	// changing is the steward's lock, and storing is held while the copy is written.
	changing, storing sync.Mutex
}

func (s *seat) Lock(ctx context.Context) (unlock func(), err error) {
	s.changing.Lock()
	if err = cmp.Or(context.Cause(ctx), s.Change(ctx, func(*record.Record) error { return nil })); err != nil {
		s.changing.Unlock()
		return nil, err
	}
	return s.changing.Unlock, nil
}

func (s *seat) Record() record.Record { return s.agent.record.Last() }

func (s *seat) Change(ctx context.Context, change func(*record.Record) error) error {
	return s.exchange(ctx, func(stored *record.Record) error {
		if !stored.Description.Detached {
			return errors.New("the cluster is managed from the computer that made it, until `raftup detach` has run there")
		}
		return change(stored)
	})
}

// exchange changes the record in etcd, and keeps the outcome on this machine. If etcd has
// an older one than the machine, it comes from a backup, and today's machines and users hold.
func (s *seat) exchange(ctx context.Context, change func(*record.Record) error) error {
	s.storing.Lock()
	defer s.storing.Unlock()
	result, err := changeInEtcd(ctx, func(stored record.Record) (record.Record, error) {
		latest := record.Newer(stored, s.Record())
		next := latest
		if epoch := s.agent.node.Epoch; next.Description.Detached && stored.Description.Epoch < epoch {
			// Only the node that has begun an epoch finds an earlier one in that epoch's data.
			if !s.agent.member.Settled(ctx) {
				return stored, errors.New("this control plane has yet to join etcd again")
			}
			next.Description.Epoch, next.Ahead, next.Trial = epoch, true, record.Trial{}
		}
		err := change(&next)
		next, _ = next.After(latest)
		return next, err
	})
	if err != nil {
		return err
	}
	cluster := result.Cluster()
	if own := cluster.Machine(s.agent.node.Name); own != nil {
		err = s.agent.uplink.syncSite(tunnel.PeersOf(cluster, *own, ""))
	}
	return errors.Join(err, component.StoreRecord(component.Authority, result, os.ReadFile))
}

// catchUp fails soon without a quorum, and otherwise brings the copy up to date.
func (s *seat) catchUp(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, keeperapi.QuorumPatience)
	defer cancel()
	if _, _, err := recordKey.Get(asking); err != nil {
		return fmt.Errorf("%s has no quorum in etcd: see `raftup status`", s.agent.node.Name)
	}
	return s.exchange(ctx, func(*record.Record) error { return nil })
}

// remind takes another control plane's copy if that is newer.
func (s *seat) remind(_ context.Context, other record.Record) error {
	s.storing.Lock()
	defer s.storing.Unlock()
	return component.StoreRecord(component.Authority, record.Newer(s.Record(), other), os.ReadFile)
}

func (s *seat) follow(ctx context.Context) error {
	for ctx.Err() == nil {
		// While etcd starts or has no quorum, the copy holds.
		err := recordKey.Follow(ctx, func(ctx context.Context) error { return s.exchange(ctx, func(*record.Record) error { return nil }) })
		slog.Debug("cannot follow the cluster's record", "error", err)
		time.Sleep(500 * time.Millisecond)
	}
	return nil
}

func (s *seat) takeOver(ctx context.Context, serial int64) error {
	return s.exchange(ctx, func(stored *record.Record) error {
		if stored.Serial < serial || len(stored.Description.Nodes) > 0 {
			return errors.New("the keeper's last record has not arrived")
		}
		stored.Description.Detached, stored.HubKey = true, ""
		return nil
	})
}
