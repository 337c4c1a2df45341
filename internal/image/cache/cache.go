// Package cache fetches images from registries and keeps them for all the
// clusters of a machine, whose keepers share its folder:
//
//	v1/public/DIGEST            what a registry gave without credentials
//	v1/private/ENDPOINT/DIGEST  served only after that endpoint has accepted the request
//	v1/tags/NAME                where a public tag last pointed, for use offline
package cache

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	expiring "k8s.io/apimachinery/pkg/util/cache"

	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

// layoutVersion is a folder, so that releases with different layouts can run side by side.
const layoutVersion = "v1"

// Credentials are empty for anonymous access. A Secret alone is an identity token.
type Credentials struct {
	Username string `json:"username,omitempty"`
	Secret   string `json:"secret,omitempty"`
}

// Config says where a Cache keeps and gets its content.
type Config struct {
	Dir        string
	Registries []spec.Registry
	// Login, if set, returns the user's own credentials for a host.
	Login func(ctx context.Context, host string) (Credentials, error)
}

// Cache is one process's access to the machine's cache.
type Cache struct {
	config   Config
	sessions *expiring.Expiring
}

// New returns a Cache. It touches neither disk nor network.
func New(config Config) *Cache { return &Cache{config: config, sessions: expiring.NewExpiring()} }

// Kind is the part of a registry's URL that says what is asked for.
type Kind string

// The kinds of content.
const (
	Manifest Kind = "manifests"
	Blob     Kind = "blobs"
)

// Request asks for one piece of an image.
type Request struct {
	Kind Kind
	// Name has a digest or, for a Manifest, a tag.
	Name reference.Named
	// Credentials are those of the pod's imagePullSecrets.
	Credentials Credentials
}

// Content may still be arriving. Reading it to io.EOF means that it matched
// its digest and is at Path.
type Content struct {
	io.ReadSeekCloser
	Digest digest.Digest
	Path   string
}

// Open returns content from the cache, downloading it if no other process has or does.
func (c *Cache) Open(ctx context.Context, request Request) (*Content, error) {
	if byDigest, ok := request.Name.(reference.Digested); ok {
		if content, err := openCached(c.public(), byDigest.Digest()); err == nil {
			return content, nil
		}
	}
	var content *Content
	endpoints := endpointsOf(reference.Domain(request.Name), c.config.Registries)
	err := c.tryEach(ctx, endpoints, request, func(s *session) (err error) {
		content, err = c.openFrom(ctx, s, request)
		return err
	})
	if errors.Is(err, ErrUnavailable) {
		if content, ok := c.openRemembered(endpoints, request.Name); ok {
			slog.Warn("using the cached image", "image", request.Name.String(), "error", err)
			return content, nil
		}
	}
	return content, err
}

func (c *Cache) openFrom(ctx context.Context, s *session, request Request) (*Content, error) {
	// This question is also the check that the credentials give access.
	id, size, err := s.describe(ctx, request.Kind, request.Name)
	if err != nil {
		return nil, err
	}
	dir := c.private(s.endpoint)
	if s.anonymous() {
		c.remember(s.endpoint, request.Name, id)
		if dir.Has(id) && disk.MakeFolder(string(c.public()), 0o700) == nil {
			_ = disk.Rename(dir.Path(id), c.public().Path(id)) // Else it is downloaded again.
		}
		dir = c.public()
	}
	for _, dir := range []blob.Dir{c.public(), dir} {
		if content, err := openCached(dir, id); err == nil {
			return content, nil
		}
	}
	return follow(ctx, download{session: s, kind: request.Kind, id: id, size: size, dir: dir, finished: c.pruneToLimits})
}

func openCached(dir blob.Dir, id digest.Digest) (*Content, error) {
	file, err := dir.Open(id)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	_ = os.Chtimes(file.Name(), now, now) // Only the order of pruning depends on it.
	return &Content{ReadSeekCloser: file, Digest: id, Path: file.Name()}, nil
}

func (c *Cache) remember(from endpoint, name reference.Named, id digest.Digest) {
	if _, tagged := name.(reference.Tagged); !tagged {
		return
	}
	path := c.tagFile(from, name)
	err := disk.MakeFolder(filepath.Dir(path), 0o700)
	if err == nil {
		err = disk.WriteFile(path, []byte(id), 0o600)
	}
	if err != nil {
		slog.Warn("the image will not be available offline", "image", name.String(), "error", err)
	}
}

func (c *Cache) openRemembered(endpoints []endpoint, name reference.Named) (*Content, bool) {
	for _, from := range endpoints {
		if id, err := os.ReadFile(c.tagFile(from, name)); err == nil {
			if content, err := openCached(c.public(), digest.Digest(id)); err == nil {
				now := time.Now()
				_ = os.Chtimes(c.tagFile(from, name), now, now)
				return content, true
			}
		}
	}
	return nil, false
}

func (c *Cache) public() blob.Dir {
	return blob.Dir(filepath.Join(c.config.Dir, layoutVersion, "public"))
}

// private is kept apart by endpoint, or a registry that says yes to everything
// could unlock another's layers.
func (c *Cache) private(from endpoint) blob.Dir {
	return blob.Dir(filepath.Join(c.config.Dir, layoutVersion, "private", digest.FromString(from.url).Encoded()))
}

// tagFile depends on the endpoint, so that one cluster's mirror does not decide another's tags.
func (c *Cache) tagFile(from endpoint, name reference.Named) string {
	return filepath.Join(c.config.Dir, layoutVersion, "tags", digest.FromString(from.url+" "+name.String()).Encoded())
}
