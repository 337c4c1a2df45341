package depot

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/protocol/imageapi"
	"raftup.dev/raftup/internal/state/spec"
)

// Handle serves an administrator's commands.
func (r *Replica) Handle(mux *http.ServeMux) {
	imageapi.List.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (store.Catalog, error) { return r.Catalog(ctx) })
	imageapi.Missing.Handle(mux, func(_ context.Context, blobs []digest.Digest) ([]digest.Digest, error) {
		return slices.DeleteFunc(blobs, r.Store.Blobs().Intact), nil
	})
	imageapi.HandleAdd(mux, r.add)
	imageapi.Settle.HandleOrder(mux, r.settle)
	imageapi.Remove.HandleOrder(mux, func(ctx context.Context, names []string) error {
		return r.change(ctx, func(listed *listing) (err error) {
			for _, name := range names {
				listed.Replaced = listed.Replaced.Without(name)
			}
			listed.Images, err = listed.Images.Unload(names)
			return err
		})
	})
}

// add lists the images only once their blobs are on this disk. The lock keeps CatchUp from collecting them in between.
func (r *Replica) add(ctx context.Context, images store.Catalog, blobs iter.Seq2[io.Reader, error]) error {
	return r.withStaging(ctx, func(staging blob.Dir) error {
		for content, err := range blobs {
			if err == nil {
				_, err = staging.Put(content)
			}
			if err != nil {
				return fmt.Errorf("receive a layer: %w", err)
			}
		}
		return nil
	}, func(staging blob.Dir) error {
		if err := r.fetch(ctx, staging, images.Blobs()); err != nil {
			return err
		}
		return r.change(ctx, func(listed *listing) error {
			for _, added := range images {
				listed.Replaced = append(listed.Replaced.Without(added.Name), listed.Images.Named(added.Name)...)
			}
			listed.Images = listed.Images.With(images...)
			return nil
		})
	})
}

func (r *Replica) settle(ctx context.Context, verdict imageapi.Verdict) error {
	return r.change(ctx, func(listed *listing) error {
		for _, withdrawn := range verdict.Withdrawn {
			// Another administrator may have loaded that name since.
			if now := listed.Images.Named(withdrawn.Name); len(now) > 0 && spec.Alike(now[len(now)-1], withdrawn) {
				listed.Images = append(listed.Images.Without(withdrawn.Name), listed.Replaced.Named(withdrawn.Name)...)
			}
		}
		for _, settled := range slices.Concat(verdict.Taken, verdict.Withdrawn) {
			listed.Replaced = listed.Replaced.Without(settled.Name)
		}
		return nil
	})
}
