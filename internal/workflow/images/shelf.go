package images

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/docker/go-units"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/protocol/imageapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// shelf is where a cluster's catalog is kept: in the keeper's folder or, once there is no keeper, by the control planes.
type shelf interface {
	list(context.Context) (store.Catalog, error)
	// add lists staged images. If it succeeds, settle must follow.
	add(ctx context.Context, staging blob.Dir, images store.Catalog) error
	settle(context.Context, imageapi.Verdict) error
	remove(ctx context.Context, names []string) error
}

func shelfOf(folder home.Cluster, cluster *spec.Cluster, report *progress.Reporter) shelf {
	if cluster.Detached {
		return remoteShelf{keeperapi.Connect(folder), report}
	}
	return &localShelf{store: store.Store(folder.ImagesDir())}
}

// localShelf holds the store's lock from add to settle.
type localShelf struct {
	store  store.Store
	before store.Catalog
	unlock func()
}

func (s *localShelf) list(context.Context) (store.Catalog, error) { return s.store.Catalog() }

func (s *localShelf) add(ctx context.Context, staging blob.Dir, images store.Catalog) (err error) {
	if s.unlock, err = s.store.Lock(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.release())
		}
	}()
	if s.before, err = s.store.Catalog(); err != nil {
		return err
	} else if err := s.store.Import(staging, images); err != nil {
		return err
	}
	return s.store.Save(s.before.With(images...))
}

func (s *localShelf) settle(_ context.Context, verdict imageapi.Verdict) (err error) {
	if len(verdict.Withdrawn) > 0 {
		err = s.store.Save(s.before.With(verdict.Taken...))
	}
	return errors.Join(err, s.release())
}

func (s *localShelf) release() error {
	defer s.unlock()
	return s.store.Collect()
}

func (s *localShelf) remove(ctx context.Context, names []string) error {
	unlock, err := s.store.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	before, err := s.store.Catalog()
	if err != nil {
		return err
	}
	after, err := before.Unload(names)
	if err != nil {
		return err
	} else if err := s.store.Save(after); err != nil {
		return err
	}
	return s.store.Collect()
}

type remoteShelf struct {
	controlPlane rpc.Peer
	report       *progress.Reporter
}

func (s remoteShelf) list(ctx context.Context) (store.Catalog, error) {
	return imageapi.List.Call(ctx, s.controlPlane, rpc.Nothing{})
}

func (s remoteShelf) add(ctx context.Context, staging blob.Dir, images store.Catalog) error {
	missing, err := imageapi.Missing.Call(ctx, s.controlPlane, images.Blobs())
	if err == nil {
		err = imageapi.Add(ctx, s.controlPlane, images, staging, missing, counter(countBytes(ctx, new(atomic.Int64), s.report)))
	}
	if err != nil {
		return fmt.Errorf("send the images to a control plane: %w", err)
	}
	return nil
}

func (s remoteShelf) settle(ctx context.Context, verdict imageapi.Verdict) error {
	_, err := imageapi.Settle.Call(ctx, s.controlPlane, verdict)
	return err
}

func (s remoteShelf) remove(ctx context.Context, names []string) error {
	_, err := imageapi.Remove.Call(ctx, s.controlPlane, names)
	return err
}

// counter is told the length of each write.
type counter func(bytes int)

func (c counter) Write(data []byte) (int, error) {
	c(len(data))
	return len(data), nil
}

// countBytes reports once for each MiB, since a terminal is slower than a disk.
func countBytes(ctx context.Context, sum *atomic.Int64, report *progress.Reporter) func(bytes int) {
	return func(bytes int) {
		if total := sum.Add(int64(bytes)); total>>20 != (total-int64(bytes))>>20 {
			patience.Advanced(ctx)
			report.Detail("%s", units.BytesSize(float64(total)))
		}
	}
}
