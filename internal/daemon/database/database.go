// Package database keeps etcd below its quota, and writable.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	lookInterval = 3 * time.Second
	// restInterval spaces out tidying that leaves the database crowded, since each one makes some clients list again.
	restInterval = time.Minute
	// wasteLimit is the unused room that is worth giving back to the disk, however far off the quota is.
	wasteLimit = 256 << 20
	// tidyLimit is far above the seconds that the largest database takes.
	tidyLimit = 10 * time.Minute
)

type client struct {
	*grpc.ClientConn
	etcdserverpb.MaintenanceClient
	etcdserverpb.ClusterClient
}

func connect() (client, error) {
	conn, err := grpc.NewClient("unix://"+nodefs.EtcdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	return client{conn, etcdserverpb.NewMaintenanceClient(conn), etcdserverpb.NewClusterClient(conn)}, err
}

type state struct {
	agentapi.Database
	inUse, revision int64
	votes           bool
}

func (c client) look(ctx context.Context) (state, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	status, err := c.Status(ctx, new(etcdserverpb.StatusRequest))
	if err != nil {
		return state{}, err
	}
	// Asking for the alarms themselves would be a write to etcd's log.
	full := slices.ContainsFunc(status.Errors, func(alarm string) bool { return strings.Contains(alarm, etcdserverpb.AlarmType_NOSPACE.String()) })
	return state{
		Database: agentapi.Database{SizeBytes: status.DbSize, QuotaBytes: cmp.Or(max(status.DbSizeQuota, 0), defaultQuota), Full: full},
		inUse:    status.DbSizeInUse, revision: status.Header.Revision, votes: votes(status),
	}, nil
}

// Inspect says how full the node's etcd is.
func Inspect(ctx context.Context) (agentapi.Database, error) {
	c, err := connect()
	if err != nil {
		return agentapi.Database{}, err
	}
	defer c.Close()
	now, err := c.look(ctx)
	return now.Database, err
}

// Maintain tidies the node's etcd whenever it is crowded, and clears its alarm once there is room.
func Maintain(ctx context.Context) error {
	c, err := connect()
	if err != nil {
		return err
	}
	defer c.Close()
	var last tidying
	return service.Every(lookInterval, "", func(ctx context.Context) error {
		now, err := c.look(ctx)
		if err != nil || !now.votes {
			return nil // etcd is starting or joining, or its supervisor is at work.
		}
		if last.due(now, time.Now()) {
			done, err := c.takeTurn(ctx, now)
			if done == nil {
				return err
			}
			upTo := now.revision
			now, err = c.tidy(ctx, now)
			if done(); err != nil {
				return err
			}
			last = tidying{revision: upTo, leftCrowded: now.Crowded(), at: time.Now()}
		}
		if !now.Full || !now.hasRoom() {
			return nil
		}
		slog.Info("etcd has room again")
		return c.disarm(ctx)
	}).Run(ctx)
}

// disarm clears every member's alarm, since one that is away would keep all from writing. One that is still full raises it again.
func (c client) disarm(ctx context.Context) error {
	raised, err := c.Alarm(ctx, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_GET})
	for _, alarm := range raised.GetAlarms() {
		if err == nil && alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			_, err = c.Alarm(ctx, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
		}
	}
	return err
}

// takeTurn keeps two members from defragmenting at once, which would stall the quorum. done is nil while it is another's turn.
// A full etcd can store no turn, and has no writes to stall.
func (c client) takeTurn(ctx context.Context, now state) (done func(), err error) {
	const turn = Key("tidying")
	list, err := c.MemberList(ctx, new(etcdserverpb.MemberListRequest))
	if err != nil {
		return nil, err
	} else if now.Full || len(list.Members) == 1 {
		return func() {}, nil
	}
	var taken bool
	err = turn.Change(ctx, func(value []byte) ([]byte, error) {
		since, _ := time.Parse(time.RFC3339, string(value)) // It is free.
		if taken = time.Since(since).Abs() > tidyLimit; !taken {
			return nil, nil
		}
		return time.Now().AppendFormat(nil, time.RFC3339), nil
	})
	if err != nil || !taken {
		return nil, err
	}
	return func() { _ = turn.Change(ctx, func([]byte) ([]byte, error) { return []byte{}, nil }) }, nil // Else it runs out.
}

func (s state) hasRoom() bool { return s.SizeBytes < s.QuotaBytes-headroom(s.QuotaBytes)/2 }

// tidying is the last one that was done.
type tidying struct {
	// revision is the one that it began at. What was deleted since then takes another tidying.
	revision    int64
	leftCrowded bool
	at          time.Time
}

func (t tidying) due(now state, moment time.Time) bool {
	switch wasted := now.SizeBytes - now.inUse; {
	case now.revision == t.revision:
		return false
	case now.Full:
		return true
	case now.Crowded():
		return !t.leftCrowded || moment.Sub(t.at) > restInterval
	default:
		return wasted > max(wasteLimit, now.inUse)
	}
}

// tidy drops the objects' earlier versions if room is short, and gives unused room back.
func (c client) tidy(ctx context.Context, before state) (state, error) {
	ctx, cancel := context.WithTimeout(ctx, tidyLimit)
	defer cancel()
	if before.Crowded() {
		_, err := etcdserverpb.NewKVClient(c).Compact(ctx, &etcdserverpb.CompactionRequest{Revision: before.revision, Physical: true})
		if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted) {
			return before, fmt.Errorf("compact etcd: %w", err)
		}
	}
	now, err := c.look(ctx)
	// Defragmenting holds up every request, and writes a second copy of the database.
	if err != nil || !now.Full && now.SizeBytes-now.inUse < headroom(now.QuotaBytes) {
		return now, err
	}
	if room, err := disk.Room(nodefs.StateDir); err != nil || room < now.inUse+disk.EvictionRoom {
		return now, cmp.Or(err, errors.New("the disk has no room to defragment etcd"))
	}
	if _, err := c.Defragment(ctx, new(etcdserverpb.DefragmentRequest)); err != nil {
		return before, fmt.Errorf("defragment etcd: %w", err)
	}
	after, err := c.look(ctx)
	slog.Info("tidied etcd", "bytesBefore", before.SizeBytes, "bytesAfter", after.SizeBytes)
	return after, err
}
