package cache

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	remoteerrors "github.com/containerd/containerd/v2/core/remotes/errors"
	"github.com/containerd/errdefs"
	"github.com/containerd/log"
	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sirupsen/logrus"
)

// sessionLife is short so that a changed CA file is soon read again.
const sessionLife = time.Minute

type sessionKey struct {
	endpoint endpoint
	// repository begins with the registry's name.
	repository  string
	credentials Credentials
}

// session is containerd's own client for one repository at one endpoint. Its requests share connections and a token.
type session struct {
	sessionKey
	resolver remotes.Resolver
	forget   func()
}

func (c *Cache) session(key sessionKey) (*session, error) {
	if s, found := c.sessions.Get(key); found {
		return s.(*session), nil
	}
	host, err := key.endpoint.registryHost(key.credentials)
	if err != nil {
		return nil, err
	}
	s := &session{sessionKey: key, forget: func() { c.sessions.Delete(key) }, resolver: docker.NewResolver(docker.ResolverOptions{
		Hosts: func(string) ([]docker.RegistryHost, error) { return []docker.RegistryHost{host}, nil },
	})}
	c.sessions.Set(key, s, sessionLife)
	return s, nil
}

func (s *session) anonymous() bool { return s.credentials == Credentials{} }

// failure drops the session, whose authorizer would repeat a token service's failure for ever.
func (s *session) failure(err error) error {
	if _, answered := errors.AsType[remoteerrors.ErrUnexpectedStatus](err); answered || !errdefs.IsNotFound(err) {
		s.forget()
	}
	return classify(err)
}

// describe returns the digest of some content, and its size or -1.
func (s *session) describe(ctx context.Context, kind Kind, name reference.Named) (digest.Digest, int64, error) {
	ctx, notes := withNotes(quiet(ctx))
	byDigest, hasDigest := name.(reference.Digested)
	if kind == Manifest || !hasDigest {
		_, found, err := s.resolver.Resolve(ctx, name.String())
		if err != nil {
			return "", 0, notes.explain(s.failure(err))
		}
		return found.Digest, found.Size, nil
	}
	id := byDigest.Digest()
	fetcher, err := s.resolver.Fetcher(ctx, s.repository)
	if err != nil {
		return "", 0, err
	}
	// This sends only HEAD, which some registries and their storage refuse for what they would let us GET.
	if unread, found, err := fetcher.(remotes.FetcherByDigest).FetchByDigest(ctx, id); err == nil {
		return id, found.Size, unread.Close()
	}
	content, err := s.fetch(ctx, kind, id, 0)
	if err != nil {
		return "", 0, notes.explain(err)
	}
	return id, notes.size, content.Close()
}

// fetch returns content from an offset on, once the registry has begun to send it.
func (s *session) fetch(ctx context.Context, kind Kind, id digest.Digest, offset int64) (io.ReadCloser, error) {
	fetcher, err := s.resolver.Fetcher(ctx, s.repository)
	if err != nil {
		return nil, err
	}
	// The caller checks size and digest. The type only chooses the path, and what is accepted.
	wanted := ocispec.Descriptor{Digest: id, Size: math.MaxInt64}
	if kind == Manifest {
		wanted.MediaType = ocispec.MediaTypeImageManifest
	}
	content, err := fetcher.Fetch(quiet(ctx), wanted)
	if err != nil {
		return nil, s.failure(err)
	}
	begun := bufio.NewReader(content)
	if _, err = content.(io.Seeker).Seek(offset, io.SeekStart); err == nil {
		_, err = begun.Peek(1)
	}
	// Only a bare EOF is the end of the content. A wrapped one is a connection that was closed.
	if err != nil && err != io.EOF { //nolint:errorlint
		content.Close()
		return nil, s.failure(err)
	}
	return struct {
		io.Reader
		io.Closer
	}{begun, content}, nil
}

// quiet keeps containerd from logging each refusal, which would reach the terminal of load-image.
func quiet(ctx context.Context) context.Context {
	return log.WithLogger(ctx, logrus.NewEntry(&logrus.Logger{Level: logrus.PanicLevel}))
}
