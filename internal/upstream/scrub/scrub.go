// Package scrub takes a cluster's credentials out of copies of its files, and puts a clone's own in.
package scrub

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/upstream/etcdfile"
)

// Run changes the job's files in place, so that each keeps its owner and mode.
func Run(ctx context.Context, job snapshot.ScrubJob) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	if job.Etcd != "" {
		group.Go(func() error { return scrubEtcd(ctx, job) })
	}
	for _, path := range job.Containers {
		group.Go(func() error { return scrubContainers(path, job.ScratchDir) })
	}
	for _, path := range job.Texts {
		group.Go(func() error {
			_, err := scrubText(path)
			return err
		})
	}
	for _, path := range job.PackedTexts {
		group.Go(func() error { return scrubPackedText(path, job.ScratchDir) })
	}
	return group.Wait()
}

func scrubEtcd(ctx context.Context, job snapshot.ScrubJob) error {
	walDir, exported := filepath.Join(job.ScratchDir, "wal"), filepath.Join(job.ScratchDir, "etcd")
	if err := os.Mkdir(walDir, 0o700); err != nil {
		return err
	}
	for name, path := range job.EtcdLog {
		if err := os.Rename(path, filepath.Join(walDir, name)); err != nil {
			return err
		}
	}
	database, err := etcdfile.Open(ctx, job.Etcd, walDir)
	if err != nil {
		return err
	}
	if err = scrubObjects(ctx, database, job); err == nil {
		err = database.Export(ctx, exported)
	}
	if err := errors.Join(err, database.Close()); err != nil {
		return err
	}
	return overwrite(job.Etcd, exported)
}

func overwrite(path, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}

// scrubContainers deals with containerd's database, which has each container's
// environment. It is packed first, since a free page may hold the end of a token without its beginning.
func scrubContainers(path, scratchDir string) error {
	dir, err := os.MkdirTemp(scratchDir, "")
	if err != nil {
		return err
	}
	packed := filepath.Join(dir, "db")
	if err := pack(path, packed); err != nil {
		return err
	}
	content, err := os.ReadFile(packed)
	if err != nil {
		return err
	}
	voidTokens(content)
	return os.WriteFile(path, content, 0o600)
}

func pack(from, to string) error {
	source, err := bolt.Open(from, 0o600, &bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer source.Close()
	packed, err := bolt.Open(to, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	return errors.Join(bolt.Compact(packed, source, 0), packed.Close())
}
