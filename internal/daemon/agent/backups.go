package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/nodefs"
)

// keepBackups makes one a day, so that they outlast any one machine.
func (a *agent) keepBackups(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	if !a.member.Settled(ctx) {
		return nil
	}
	if err := backup.KeepDaily(database.Folder, func() (int64, error) {
		found, err := database.Inspect(ctx)
		return found.SizeBytes, err
	}, func(file *os.File) error { return database.Backup(ctx, a.record.Last().Cluster(), file) }); err != nil {
		slog.Error("cannot make the daily backup", "error", err) // The next look tries again.
	}
	return nil
}

func (s *seat) handleBackups(mux *http.ServeMux) {
	mux.Handle("GET "+keeperapi.BackupPath, keeperapi.ServeTransfer(s.giveBackup))
	mux.Handle("PUT "+keeperapi.BackupPath, keeperapi.ServeTransfer(s.takeBackup))
	keeperapi.InspectData.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (keeperapi.Data, error) {
		dir, epoch := etcddir.Dir(nodefs.EtcdDir), s.agent.node.Epoch
		note, _ := dir.Note() // Data without it is of no use.
		return keeperapi.Data{Epoch: epoch, Kept: dir.HasData() && note.Epoch == epoch, Quorum: s.agent.member.Settled(ctx), Record: s.Record()}, nil
	})
	keeperapi.Remind.HandleOrder(mux, s.remind)
	keeperapi.BeginEpoch.HandleOrder(mux, func(ctx context.Context, beginning keeperapi.Beginning) error {
		if !beginning.Survivor {
			return s.beginEpoch(ctx, beginning.Epoch, nil)
		} else if database.Votes(ctx) {
			return errors.New("etcd has its quorum again")
		}
		return s.beginEpoch(ctx, beginning.Epoch, backup.Survivor(nodefs.EtcdDir))
	})
}

// scratchFile has no name, and so goes with a crash.
func scratchFile() (*os.File, error) {
	return os.OpenFile(nodefs.StateDir, os.O_RDWR|unix.O_TMPFILE, 0o600)
}

func (s *seat) giveBackup(w http.ResponseWriter, r *http.Request) error {
	file, err := scratchFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := database.Backup(r.Context(), s.Record().Cluster(), file); err != nil {
		return err
	}
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (s *seat) takeBackup(_ http.ResponseWriter, r *http.Request) error {
	epoch, err := strconv.Atoi(r.URL.RawQuery)
	if err != nil {
		return err
	}
	file, err := scratchFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, r.Body); err != nil {
		return err
	}
	saved, err := backup.Open(file)
	if err != nil {
		return err
	} else if saved.Cluster.ID != s.Record().Description.ID {
		return errors.New("the backup is of another cluster")
	}
	return s.beginEpoch(r.Context(), epoch, saved)
}

// beginEpoch takes effect when the node's configuration is stored, since the next agent goes by that. With no data, the node joins another.
func (s *seat) beginEpoch(ctx context.Context, epoch int, data backup.Database) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	before, config := s.Record(), s.agent.node.Config
	if data != nil && !before.Description.Detached || epoch < config.Epoch {
		return errors.New("the cluster has a keeper, or has begun again meanwhile: see `raftup status`")
	} else if epoch == config.Epoch {
		return nil
	}
	cluster := before.Cluster()
	cluster.Epoch = epoch
	if data != nil {
		if err := database.Found(ctx, data, cluster, config.Name); err != nil {
			return err
		}
	}
	// No order may store the old epoch again.
	s.agent.convergence.mu.Lock()
	config = *s.agent.latest.Load()
	config.Epoch = epoch
	err := config.Save(nodefs.ConfigFile)
	time.AfterFunc(replyPatience, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	return err
}

// replyPatience lets a reply leave before the agent makes way for the next.
const replyPatience = 200 * time.Millisecond
