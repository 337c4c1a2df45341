package registry

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/image/store"
)

type endpoint struct {
	*httptest.Server
	loaded store.Store
}

func newEndpoint(t *testing.T) endpoint {
	config := Config{CacheDir: t.TempDir(), ClusterDir: t.TempDir(), ReleaseDir: t.TempDir()}
	config.Login = func(context.Context, string) (cache.Credentials, error) { return cache.Credentials{}, nil }
	handler, err := New(config)
	if err := errors.Join(err, os.WriteFile(filepath.Join(config.ReleaseDir, "pause"), []byte("program"), 0o755)); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return endpoint{server, store.Store(config.ClusterDir)}
}

// pull fetches and verifies a whole image with containerd's own code.
func (e endpoint) pull(t *testing.T, name, username, password string) (digest.Digest, error) {
	resolver := docker.NewResolver(docker.ResolverOptions{Hosts: func(string) ([]docker.RegistryHost, error) {
		return []docker.RegistryHost{{
			Client: e.Client(), Scheme: "https", Host: e.Listener.Addr().String(), Path: "/v2",
			Capabilities: docker.HostCapabilityPull | docker.HostCapabilityResolve,
			Authorizer: docker.NewDockerAuthorizer(docker.WithAuthClient(e.Client()),
				docker.WithAuthCreds(func(string) (string, string, error) { return username, password, nil })),
		}}, nil
	}})
	_, root, err := resolver.Resolve(t.Context(), name)
	if err != nil {
		return "", err
	}
	fetcher, fetcherErr := resolver.Fetcher(t.Context(), name)
	content, storeErr := local.NewStore(t.TempDir())
	if err := errors.Join(fetcherErr, storeErr); err != nil {
		t.Fatal(err)
	}
	return root.Digest, images.Dispatch(t.Context(), images.Handlers(remotes.FetchHandler(content, fetcher), images.ChildrenHandler(content)), nil, root)
}

func TestBuiltInImageIsReproducible(t *testing.T) {
	first, firstErr := newEndpoint(t).pull(t, image.Pause, "", "")
	second, secondErr := newEndpoint(t).pull(t, image.Pause, "", "")
	if err := errors.Join(firstErr, secondErr); err != nil || first != second {
		t.Errorf("got %s and %s, %v", first, second, err)
	}
}

func TestLoadedImageComesBeforeTheRegistry(t *testing.T) {
	remote, loaded := imagetest.New(imagetest.Files{"remote": nil}), imagetest.New(imagetest.Files{"loaded": nil})
	upstream := imagetest.NewRegistry(t)
	upstream.Push("team/manifests/app", "latest", remote)
	upstream.Start()
	e, name := newEndpoint(t), upstream.Host()+"/team/manifests/app:latest"
	if err := os.Mkdir(string(e.loaded.Blobs()), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, data := range loaded.Blobs {
		if _, err := e.loaded.Blobs().PutBytes(data); err != nil {
			t.Fatal(err)
		}
	}
	pin := image.Pin{Name: name, Digest: loaded.Descriptor.Digest}
	for _, test := range []struct {
		catalog store.Catalog
		want    imagetest.Image
	}{{nil, remote}, {store.Catalog{{Pin: pin}}, loaded}, {store.Catalog{{Pin: pin, Nodes: []string{"another"}}}, remote}} {
		if err := e.loaded.Save(test.catalog); err != nil {
			t.Fatal(err)
		}
		if got, err := e.pull(t, name, "", ""); err != nil || got != test.want.Descriptor.Digest {
			t.Errorf("with %v: got %s, %v", test.catalog, got, err)
		}
	}
}

func TestNodeLearnsTheRealCause(t *testing.T) {
	upstream, gone := imagetest.NewRegistry(t), imagetest.NewRegistry(t)
	upstream.Push("private/app", "1", imagetest.New(imagetest.Files{"secret": nil}))
	upstream.Start()
	gone.Close()
	e := newEndpoint(t)
	if _, err := e.pull(t, upstream.Host()+"/private/app:1", imagetest.Username, imagetest.Password); err != nil {
		t.Errorf("with credentials: %v", err)
	}
	for name, want := range map[string]string{
		upstream.Host() + "/private/app:1": "imagePullSecret",
		upstream.Host() + "/absent:1":      "not found",
		image.BuiltInHost + "/absent:1":    "not found",
		gone.Host() + "/app:1":             "connection refused",
	} {
		if _, err := e.pull(t, name, "", ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	e := newEndpoint(t)
	for _, path := range []string{
		"/", "/v2/app/manifests/1", "/v2/app/blobs/1?ns=raftup.local", "/v2/app/tags/list?ns=raftup.local",
		"/v2/app/blobs/sha256:..%2fcatalog.json?ns=raftup.local", "/v2/../manifests/1?ns=raftup.local",
	} {
		response, err := e.Client().Get(e.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusNotFound {
			t.Errorf("%s: got %s", path, response.Status)
		}
	}
}
