package depot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/state/spec"
)

// Ledger is a value that the control planes agree on, as database.Key is.
type Ledger interface {
	Get(context.Context) (value []byte, revision int64, err error)
	Change(context.Context, func(value []byte) ([]byte, error)) error
}

const listingFormat = 1

// listing is the ledger's value.
type listing struct {
	FormatVersion int           `json:"formatVersion"`
	Images        store.Catalog `json:"images"`
	// Epoch is the cluster's when the list was written.
	Epoch int `json:"epoch,omitempty"`
	// Replaced are the images that a load has pushed out, until it is known to work.
	Replaced store.Catalog `json:"replaced,omitempty"`
}

// Replica is a control plane's copy of the loaded images. The ledger says which they are, and follows the keeper while there is one.
type Replica struct {
	Store  store.Store
	Ledger Ledger
	Peers  Peers
	// Epoch is the cluster's.
	Epoch int
	// Keeper is invalid once the cluster is detached.
	Keeper func() netip.AddrPort

	// turn is taken before the store's lock, which would announce the wait as one for another command.
	turn sync.Mutex
	// latest is the last catalog that was seen, which the store may still be fetching.
	latest atomic.Pointer[store.Catalog]
}

// decode lets this copy stand in for a ledger that has been restored, since a backup holds no images.
func (r *Replica) decode(value []byte) (listed listing, err error) {
	if len(value) == 0 && r.Keeper().IsValid() {
		return listed, errors.New("the keeper has yet to list the loaded images")
	} else if len(value) == 0 {
		listed.Images, err = r.Store.Catalog()
	} else if err = json.Unmarshal(value, &listed); err == nil && listed.FormatVersion > listingFormat {
		err = errors.New("a newer raftup has listed the loaded images: finish the upgrade")
	} else if err == nil && listed.Epoch < r.Epoch {
		listed = listing{}
		listed.Images, err = r.Store.Catalog()
	}
	return listed, err
}

func (r *Replica) read(ctx context.Context) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	value, _, err := r.Ledger.Get(ctx)
	if err != nil {
		return listing{}, fmt.Errorf("ask etcd for the loaded images: %w", err)
	}
	return r.decode(value)
}

func (r *Replica) change(ctx context.Context, edit func(*listing) error) error {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	return r.Ledger.Change(ctx, func(value []byte) ([]byte, error) {
		if r.Keeper().IsValid() {
			return nil, errors.New("the cluster has a keeper: run the command on the computer that made the cluster")
		}
		listed, err := r.decode(value)
		if err != nil {
			return nil, err
		} else if err := edit(&listed); err != nil {
			return nil, err
		}
		listed.FormatVersion, listed.Epoch = listingFormat, r.Epoch
		return json.Marshal(listed)
	})
}

// Agreed returns the catalog as this control plane's quorum has it.
func (r *Replica) Agreed(ctx context.Context) (store.Catalog, error) {
	listed, err := r.read(ctx)
	return listed.Images, err
}

// Catalog asks the others if this control plane has no quorum. If none has, it returns the last that it saw, with registry.ErrBehind.
func (r *Replica) Catalog(ctx context.Context) (store.Catalog, error) {
	catalog, err := r.Agreed(ctx)
	if err != nil && r.Peers.ask(ctx, catalogPath, into(&catalog)) != nil {
		return r.last(), fmt.Errorf("%w: %w", registry.ErrBehind, err)
	}
	r.latest.Store(&catalog)
	return catalog, nil
}

func into(catalog *store.Catalog) func(io.Reader) error {
	return func(answer io.Reader) error {
		*catalog = nil
		return json.NewDecoder(io.LimitReader(answer, rpc.MaxMessageSize)).Decode(catalog)
	}
}

func (r *Replica) last() store.Catalog {
	if latest := r.latest.Load(); latest != nil {
		return *latest
	}
	stored, _ := r.Store.Catalog() // The next CatchUp mends it.
	return stored
}

// Open first fetches a blob of a loaded image that this copy lacks.
func (r *Replica) Open(ctx context.Context, id digest.Digest) (*os.File, error) {
	if !r.Store.Blobs().Has(id) && slices.Contains(r.last().Blobs(), id) {
		if err := r.withStaging(ctx, nil, func(staging blob.Dir) error { return r.fetch(ctx, staging, []digest.Digest{id}) }); err != nil {
			return nil, err
		}
	}
	return r.Store.Blobs().Open(id)
}

// FollowKeeper puts the keeper's catalog into the ledger. It asks between the ledger's read and its write, so an older answer never wins.
func (r *Replica) FollowKeeper(ctx context.Context) error {
	if !r.Keeper().IsValid() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	return r.Ledger.Change(ctx, func(value []byte) ([]byte, error) {
		listed := listing{FormatVersion: listingFormat, Epoch: r.Epoch}
		if err := r.Peers.askOne(ctx, r.Keeper(), catalogPath, into(&listed.Images)); err != nil {
			return nil, fmt.Errorf("ask the keeper for the loaded images: %w", err)
		}
		encoded, err := json.Marshal(listed)
		if bytes.Equal(encoded, value) {
			return nil, nil
		}
		return encoded, err
	})
}

// CatchUp returns once this copy holds what the ledger lists, on disk, and nothing else.
func (r *Replica) CatchUp(ctx context.Context) error {
	return r.withStaging(ctx, nil, func(staging blob.Dir) error {
		listed, err := r.read(ctx)
		if err != nil {
			return err
		}
		r.latest.Store(&listed.Images)
		// First, since that makes room.
		if stored, err := r.Store.Catalog(); err != nil || !spec.Alike(stored, listed.Images) {
			if err := r.Store.Save(listed.Images); err != nil {
				return err
			}
		}
		return errors.Join(r.Store.Collect(listed.Replaced...), r.fetch(ctx, staging, listed.Images.Blobs()))
	})
}

// withStaging calls fill, if there is one, before it takes the store's lock, and work with the lock.
func (r *Replica) withStaging(ctx context.Context, fill, work func(staging blob.Dir) error) error {
	r.turn.Lock()
	staging, discard, err := r.Store.Stage(ctx)
	r.turn.Unlock()
	if err != nil {
		return err
	}
	defer discard()
	if fill != nil {
		if err := fill(staging); err != nil {
			return err
		}
	}
	r.turn.Lock()
	defer r.turn.Unlock()
	unlock, err := r.Store.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return work(staging)
}

// fetch stores the blobs that are staged, and gets those that the store lacks from the peers. One that is lost holds up no other.
func (r *Replica) fetch(ctx context.Context, staging blob.Dir, blobs []digest.Digest) (first error) {
	for _, id := range blobs {
		err := id.Validate()
		if err == nil && !staging.Has(id) {
			if r.Store.Blobs().Has(id) {
				continue
			}
			err = r.Peers.ask(ctx, blobsPath+id.String(), func(content io.Reader) error {
				got, err := staging.Put(content)
				if err == nil && got.Digest != id {
					return errors.New("its copy is damaged")
				}
				return err
			})
		}
		if err == nil {
			err = r.Store.Import(staging, []store.Image{{Blobs: []digest.Digest{id}}})
		}
		if err != nil && first == nil {
			first = fmt.Errorf("get the layer %s: %w", id, err)
		}
	}
	return first
}
