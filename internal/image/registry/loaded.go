package registry

import (
	"context"
	"errors"
	"os"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image/store"
)

// ErrBehind comes with a catalog that may be out of date. No node is given its pins from that, since it would drop the newer ones.
var ErrBehind = errors.New("this registry cannot tell which images are loaded")

// Loaded holds the images that were loaded into the cluster.
type Loaded interface {
	Catalog(context.Context) (store.Catalog, error)
	// Open fails with fs.ErrNotExist for a blob of no loaded image.
	Open(context.Context, digest.Digest) (*os.File, error)
}

// ownStore is the keeper's, which is never behind.
type ownStore struct{ store store.Store }

func (s ownStore) Catalog(context.Context) (store.Catalog, error) { return s.store.Catalog() }

func (s ownStore) Open(_ context.Context, id digest.Digest) (*os.File, error) {
	return s.store.Blobs().Open(id)
}
