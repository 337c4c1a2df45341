package filetree

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/base/patience"
)

// batch keeps a worker within a folder or two, whose locks it then has to itself.
const batch = 64

// inParallel visits every entry, until the first error.
func (t *Tree) inParallel(ctx context.Context, visit func(context.Context, *Entry) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for entries := range slices.Chunk(t.Entries, batch) {
		group.Go(func() error {
			patience.Advanced(ctx)
			for i := range entries {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if err := visit(ctx, &entries[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
