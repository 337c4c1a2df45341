package cache

import (
	"context"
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

// sessionLife is short so that a changed CA file is soon read again.
const sessionLife = time.Minute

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
	s := &session{sessionKey: key, client: client, forget: func() { c.sessions.Delete(key) }}
	s.authorizer = docker.NewDockerAuthorizer(docker.WithAuthClient(client), docker.WithAuthCreds(func(string) (string, string, error) {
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
	} else if !isStatus(err, http.StatusMethodNotAllowed) {
		return "", 0, err
	}
	// The registry has no HEAD, or leaves the digest out.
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
		// The second challenge may be about a token that has expired.
		if response.StatusCode != http.StatusUnauthorized || len(challenges) > 2 ||
			response.Request.URL.Host != s.endpoint.host() || s.authorizer.AddResponses(ctx, challenges) != nil {
			return nil, &statusError{response.StatusCode}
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
