package keeper

import (
	"context"
	"log/slog"
	"os"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/spec"
)

// keepBackups makes one a day while the cluster has machines.
func (k *keeper) keepBackups(ctx context.Context) error {
	if len(k.cluster().Enrolled()) == 0 || len(k.cluster().WithRole(spec.ControlPlane)) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	if err := backup.KeepDaily(k.folder, func() (int64, error) {
		if _, err := k.reach.AwaitAPI(ctx, identity.Keeper); err != nil {
			return 0, err
		}
		database, err := reach.CallAny(ctx, k.reach, time.Minute, k.cluster().ControlPlanes(), agentapi.InspectDatabase, rpc.Nothing{})
		return database.SizeBytes, err
	}, func(file *os.File) error { return backup.Save(ctx, k.folder, file) }); err != nil {
		slog.Error("cannot make the daily backup", "error", err) // The next look tries again.
	}
	return nil
}
