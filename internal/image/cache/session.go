package cache

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image/blob"
)

const (
	// sessionLife is short so that a changed CA file is soon read again.
	sessionLife = time.Minute
	// maxChallenges allows for a second one, about an expired token or after a redirect.
	maxChallenges = 2
)

type sessionKey struct {
	endpoint    endpoint
	repository  string
	credentials Credentials
}

// session shares connections and a token among the requests for one repository.
type session struct {
	sessionKey
	client     *http.Client
	authorizer docker.Authorizer
	forget     func()
}

func (c *Cache) session(key sessionKey) (*session, error) {
	if s, found := c.sessions.Get(key); found {
		return s.(*session), nil
	}
	client, err := key.endpoint.client()
	if err != nil {
		return nil, err
	}
	s := &session{sessionKey: key, forget: func() { c.sessions.Delete(key) }}
	s.client = &http.Client{Transport: client.Transport, CheckRedirect: func(request *http.Request, via []*http.Request) error {
		if err := checkRedirect(request, via); err != nil {
			return err
		}
		// Some registries lead on to another, which hands out tokens of its own.
		return s.authorizer.Authorize(request.Context(), request)
	}}
	s.authorizer = docker.NewDockerAuthorizer(docker.WithAuthClient(client), docker.WithAuthCreds(func(host string) (string, string, error) {
		if host != key.endpoint.host() {
			return "", "", nil
		}
		return key.credentials.Username, key.credentials.Secret, nil
	}))
	c.sessions.Set(key, s, sessionLife)
	return s, nil
}

func (s *session) anonymous() bool { return s.credentials == Credentials{} }

// describe returns the digest of some content, and its size or -1.
func (s *session) describe(ctx context.Context, kind Kind, name reference.Named) (digest.Digest, int64, error) {
	var id digest.Digest
	var object string
	switch name := name.(type) {
	case reference.Digested:
		id, object = name.Digest(), name.Digest().String()
	case reference.Tagged:
		object = name.Tag()
	}
	response, err := s.do(ctx, http.MethodHead, kind, object, 0)
	if err == nil {
		response.Body.Close()
		if id == "" {
			id = digest.Digest(response.Header.Get("Docker-Content-Digest"))
		}
		if id.Validate() == nil {
			return id, response.ContentLength, nil
		}
	} else if refusal, answered := errors.AsType[*statusError](err); !answered || (!refusal.redirected && refusal.code != http.StatusMethodNotAllowed) {
		return "", 0, err
	}
	// The registry has no HEAD, leaves the digest out, or points to a URL that is signed for GET only.
	if response, err = s.do(ctx, http.MethodGet, kind, object, 0); err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	if id.Validate() == nil {
		return id, response.ContentLength, nil
	}
	manifest, err := blob.ReadMetadata(response.Body)
	return digest.FromBytes(manifest), int64(len(manifest)), err
}

// do returns a successful response, answering the registry's challenge if there is one.
func (s *session) do(ctx context.Context, method string, kind Kind, object string, offset int64) (*http.Response, error) {
	ctx = docker.WithScope(ctx, "repository:"+s.repository+":pull")
	var challenges []*http.Response
	for {
		response, err := s.send(ctx, method, kind, object, offset)
		if err != nil {
			s.forget() // The authorizer would repeat a token service's failure for ever.
			return nil, classify(err)
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			return response, nil
		}
		response.Body.Close()
		challenges = append(challenges, response)
		if response.StatusCode != http.StatusUnauthorized || len(challenges) > maxChallenges || s.authorizer.AddResponses(ctx, challenges) != nil {
			return nil, &statusError{code: response.StatusCode, redirected: response.Request.URL.Host != s.endpoint.host()}
		}
	}
}

func (s *session) send(ctx context.Context, method string, kind Kind, object string, offset int64) (*http.Response, error) {
	address := strings.Join([]string{s.endpoint.url, s.repository, string(kind), object}, "/")
	if s.endpoint.mirrorOf != "" {
		address += "?ns=" + url.QueryEscape(s.endpoint.mirrorOf)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "raftup")
	if kind == Manifest {
		request.Header.Set("Accept", strings.Join([]string{
			ocispec.MediaTypeImageIndex, ocispec.MediaTypeImageManifest,
			images.MediaTypeDockerSchema2ManifestList, images.MediaTypeDockerSchema2Manifest, "*/*",
		}, ", "))
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if err := s.authorizer.Authorize(ctx, request); err != nil {
		return nil, err
	}
	return s.client.Do(request)
}
