package keeper

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/backup"
)

// keepBackups makes one a day while the cluster has machines. It goes by the wall clock, which moves on while the host sleeps.
func (k *keeper) keepBackups(ctx context.Context) error {
	if len(k.cluster().Enrolled()) == 0 {
		return nil
	}
	// The last by name is not the newest if the clock was once ahead.
	for _, file := range backup.Daily.Files(k.folder) {
		if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()).Abs() < 24*time.Hour {
			return nil
		}
	}
	if _, err := k.reach.AwaitAPI(ctx, identity.Keeper); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	database, err := reach.CallAny(ctx, k.reach, time.Minute, k.cluster().ControlPlanes(), agentapi.InspectDatabase, rpc.Nothing{})
	if room, _ := disk.Room(k.folder.Dir); err == nil && room < database.SizeBytes+disk.GuardedRoom {
		err = fmt.Errorf("%w on the disk", disk.ErrNoRoom)
	} else if err == nil {
		_, err = backup.Daily.Add(ctx, k.folder)
	}
	if err != nil {
		slog.Error("cannot make the daily backup", "error", err) // The next look tries again.
	}
	return nil
}
