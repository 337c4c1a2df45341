package cache

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/spec"
)

var member = Credentials{Username: imagetest.Username, Secret: imagetest.Password}

type fixture struct {
	*imagetest.Registry
	dir     string
	image   imagetest.Image
	layer   digest.Digest
	content []byte
}

// newFixture has one image, as app:1 and as private/app:1.
func newFixture(t *testing.T) *fixture {
	f := &fixture{Registry: imagetest.NewRegistry(t), dir: t.TempDir()}
	f.image = imagetest.New(imagetest.Files{"data": bytes.Repeat([]byte("0123456789"), 50_000)})
	f.layer = f.image.Layers[0]
	f.content = f.image.Blobs[f.layer]
	f.Push("app", "1", f.image)
	f.Push("private/app", "1", f.image)
	return f
}

// cluster stands for one more keeper on the machine.
func (f *fixture) cluster(registries ...spec.Registry) *Cache {
	return New(Config{Dir: f.dir, Registries: registries})
}

func (f *fixture) layerIn(repository string) string {
	return f.Host() + "/" + repository + "@" + f.layer.String()
}

func (f *fixture) isLayerDownload(request *http.Request) bool {
	return request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, f.layer.String())
}

func (f *fixture) sendHalf(w http.ResponseWriter) {
	w.Header().Set("Content-Length", strconv.Itoa(len(f.content)))
	_, _ = w.Write(f.content[:len(f.content)/2])
	w.(http.Flusher).Flush()
}

func open(t *testing.T, c *Cache, kind Kind, name string, credentials Credentials) (*Content, error) {
	named, err := image.ParseName(name)
	if err != nil {
		return nil, err
	}
	return c.Open(t.Context(), Request{Kind: kind, Name: named, Credentials: credentials})
}

func get(t *testing.T, c *Cache, kind Kind, name string, credentials Credentials) (digest.Digest, error) {
	content, err := open(t, c, kind, name, credentials)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return digest.FromReader(content)
}

func expect(t *testing.T, c *Cache, kind Kind, name string, credentials Credentials, want digest.Digest) {
	t.Helper()
	if got, err := get(t, c, kind, name, credentials); err != nil || got != want {
		t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
	}
}

func TestClustersShareOneDownloadWhileItRuns(t *testing.T) {
	f := newFixture(t)
	release := make(chan struct{})
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		if !f.isLayerDownload(request) {
			return false
		}
		f.sendHalf(w)
		<-release
		_, _ = w.Write(f.content[len(f.content)/2:])
		return true
	}
	f.Start()
	var halfway, done sync.WaitGroup
	for range 8 {
		halfway.Add(1)
		done.Go(func() {
			content, err := open(t, f.cluster(), Blob, f.layerIn("app"), Credentials{})
			var got bytes.Buffer
			if err == nil {
				defer content.Close()
				_, err = io.CopyN(&got, content, int64(len(f.content)/2))
			}
			halfway.Done()
			if err == nil {
				_, err = io.Copy(&got, content)
			}
			if err != nil || !bytes.Equal(got.Bytes(), f.content) {
				t.Errorf("got %d of %d bytes, %v", got.Len(), len(f.content), err)
			}
		})
	}
	halfway.Wait()
	if pruned, err := Prune(f.dir, Limits{}); err != nil || pruned.Removed != 0 {
		t.Errorf("pruning touched a running download: %+v, %v", pruned, err)
	}
	close(release)
	done.Wait()
	if n := f.Downloads(f.layer); n != 1 {
		t.Errorf("the layer was downloaded %d times", n)
	}
}

func TestBrokenConnectionIsResumed(t *testing.T) {
	f := newFixture(t)
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		first := f.isLayerDownload(request) && request.Header.Get("Range") == ""
		if first {
			f.sendHalf(w)
		}
		return first
	}
	f.Start()
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
}

func TestReaderTakesOverFromKilledDownload(t *testing.T) {
	f := newFixture(t)
	f.Start()
	c := f.cluster()
	if err := os.MkdirAll(string(c.public()), 0o700); err != nil {
		t.Fatal(err)
	}
	other := lockedFile(t, c.public().Path(f.layer)+partialSuffix, f.content[:1000])
	content, err := open(t, c, Blob, f.layerIn("app"), Credentials{})
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	other.Close()
	if got, err := digest.FromReader(content); err != nil || got != f.layer {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWrongContentIsNotKept(t *testing.T) {
	f := newFixture(t)
	var mended atomic.Bool
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		if mended.Load() || !f.isLayerDownload(request) {
			return false
		}
		_, _ = w.Write(bytes.ToUpper(f.content))
		return true
	}
	f.Start()
	if _, err := get(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}); err == nil || !strings.Contains(err.Error(), "does not match") {
		t.Errorf("got %v", err)
	}
	mended.Store(true)
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
}

func TestPrivateContentNeedsCredentialsEveryTime(t *testing.T) {
	f := newFixture(t)
	f.Start()
	manifest := f.image.Descriptor.Digest
	byTag, byDigest := f.Host()+"/private/app:1", f.Host()+"/private/app@"+manifest.String()
	expect(t, f.cluster(), Manifest, byTag, member, manifest)
	expect(t, f.cluster(), Blob, f.layerIn("private/app"), member, f.layer)

	for _, credentials := range []Credentials{{}, {Username: imagetest.Username, Secret: "wrong"}} {
		for name, kind := range map[string]Kind{byTag: Manifest, byDigest: Manifest, f.layerIn("private/app"): Blob} {
			if _, err := get(t, f.cluster(), kind, name, credentials); !errors.Is(err, ErrDenied) {
				t.Errorf("%s with %v: got %v", name, credentials, err)
			}
		}
	}
	if _, err := get(t, f.cluster(), Blob, f.layerIn("other"), Credentials{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("through another repository: got %v", err)
	}
	agreeable := imagetest.NewRegistry(t)
	agreeable.Intercept = func(http.ResponseWriter, *http.Request) bool { return true }
	agreeable.Start()
	if got, _ := get(t, f.cluster(), Blob, agreeable.Host()+"/app@"+f.layer.String(), Credentials{}); got == f.layer {
		t.Error("another registry unlocked the layer")
	}

	loggedIn := New(Config{Dir: f.dir, Login: func(_ context.Context, host string) (Credentials, error) {
		return map[string]Credentials{f.Host(): member}[host], nil
	}})
	expect(t, loggedIn, Blob, f.layerIn("private/app"), Credentials{}, f.layer)
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
	if n := f.Downloads(f.layer); n != 1 {
		t.Errorf("the layer was downloaded %d times", n)
	}
}

func TestOnlyPublicImagesAreServedOffline(t *testing.T) {
	f := newFixture(t)
	secret := imagetest.New(imagetest.Files{"secret": nil})
	f.Push("private/app", "1", secret)
	f.Start()
	expect(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{}, f.image.Descriptor.Digest)
	rebuilt := imagetest.New(imagetest.Files{"new": nil})
	f.Push("app", "1", rebuilt)
	expect(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{}, rebuilt.Descriptor.Digest)
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
	expect(t, f.cluster(), Manifest, f.Host()+"/private/app:1", member, secret.Descriptor.Digest)
	f.Close()
	expect(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{}, rebuilt.Descriptor.Digest)
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
	if _, err := get(t, f.cluster(), Manifest, f.Host()+"/private/app:1", Credentials{}); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestRateLimitFallsBackToLogin(t *testing.T) {
	f := newFixture(t)
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		limited := request.Method == http.MethodGet && request.Header.Get("Authorization") == "Bearer guest"
		if limited {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return limited
	}
	f.Start()
	if _, err := get(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{}); err == nil || !strings.Contains(err.Error(), "429") {
		t.Errorf("got %v", err)
	}
	expect(t, f.cluster(), Manifest, f.Host()+"/app:1", member, f.image.Descriptor.Digest)
}

func TestRegistryWithoutHeadOrLength(t *testing.T) {
	f := newFixture(t)
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodHead {
			w.WriteHeader(http.StatusMethodNotAllowed)
		} else if f.isLayerDownload(request) {
			_, _ = w.Write(f.content)
		} else {
			_, _ = w.Write(f.image.Blobs[f.image.Descriptor.Digest])
		}
		return true
	}
	f.Start()
	expect(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{}, f.image.Descriptor.Digest)
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
}

func TestMirrorsAreTriedInOrderAndVerified(t *testing.T) {
	f := newFixture(t)
	f.Intercept = func(_ http.ResponseWriter, request *http.Request) bool {
		if !strings.HasPrefix(request.URL.Path, "/prefix/v2/") || request.URL.Query().Get("ns") == "" {
			t.Errorf("the mirror was asked for %s", request.URL)
		}
		return false
	}
	f.StartTLS()
	empty := imagetest.NewRegistry(t)
	empty.Start()
	name := empty.Host() + "/app:1"
	settings := spec.Registry{Host: empty.Host(), Mirrors: []string{empty.URL, f.URL + "/prefix/"}, PlainHTTP: true}
	if _, err := get(t, f.cluster(settings), Manifest, name, Credentials{}); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("without the CA: got %v", err)
	}
	settings.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	saved := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw})), "\n", "\r\n")
	if err := os.WriteFile(settings.CAFile, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, f.cluster(settings), Manifest, name, Credentials{}, f.image.Descriptor.Digest)
}

func TestRedirectDoesNotCarryCredentials(t *testing.T) {
	f, storage := newFixture(t), imagetest.NewRegistry(t)
	storage.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Error("the token went to another server")
		}
		if request.Method != http.MethodGet {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(f.image.Blobs[digest.Digest(request.URL.RawQuery)]))
	})
	storage.Start()
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		id := f.image.Descriptor.Digest
		if strings.Contains(request.URL.Path, "/blobs/") {
			id = f.layer
		}
		http.Redirect(w, request, storage.URL+"?"+id.String(), http.StatusTemporaryRedirect)
		return true
	}
	f.Start()
	expect(t, f.cluster(), Manifest, f.Host()+"/private/app:1", member, f.image.Descriptor.Digest)
	expect(t, f.cluster(), Blob, f.layerIn("private/app"), member, f.layer)
}

func TestRedirectToAnotherRegistry(t *testing.T) {
	f, front := newFixture(t), imagetest.NewRegistry(t)
	f.Start()
	front.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		http.Redirect(w, request, f.URL+request.URL.Path, http.StatusTemporaryRedirect)
		return true
	}
	front.Start()
	expect(t, f.cluster(), Manifest, front.Host()+"/app:1", Credentials{}, f.image.Descriptor.Digest)
	if _, err := get(t, f.cluster(), Manifest, front.Host()+"/private/app:1", member); !errors.Is(err, ErrDenied) {
		t.Errorf("one registry's password went to another: %v", err)
	}
}

func TestEndpoints(t *testing.T) {
	registries := []spec.Registry{{Host: "plain.test:5000", PlainHTTP: true}, {Host: "localhost:5443", CAFile: "ca"}}
	for host, want := range map[string]endpoint{
		"docker.io":             {url: "https://registry-1.docker.io/v2"},
		"10.1.2.3:5000":         {url: "https://10.1.2.3:5000/v2"},
		"plain.test:5000":       {url: "http://plain.test:5000/v2"},
		"localhost:5443":        {url: "https://localhost:5443/v2", caFile: "ca", mayBePlain: true},
		spec.HostName + ":5001": {url: "https://localhost:5001/v2", mayBePlain: true, skipVerify: true},
	} {
		if got := endpointsOf(host, registries); len(got) != 1 || got[0] != want {
			t.Errorf("%s: got %+v, want %+v", host, got, want)
		}
	}
	mirrored := endpointsOf("quay.io", []spec.Registry{{Host: anyRegistry, Mirrors: []string{"https://mirror.test"}}, {Host: "mirror.test", SkipVerify: true}})
	if want := []endpoint{{url: "https://mirror.test/v2", skipVerify: true}, {url: "https://quay.io/v2"}}; !slices.Equal(mirrored, want) {
		t.Errorf("got %+v, want %+v", mirrored, want)
	}
	if refuseLinkLocal("tcp", "169.254.7.7:80", nil) == nil || refuseLinkLocal("tcp", "127.0.0.1:80", nil) != nil {
		t.Error("link-local addresses, and only those, must be refused")
	}
}

func TestRefusedHeadDoesNotDecide(t *testing.T) {
	f := newFixture(t)
	f.Intercept = func(w http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodHead {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return request.Method == http.MethodHead
	}
	f.Start()
	expect(t, f.cluster(), Blob, f.layerIn("app"), Credentials{}, f.layer)
}

func TestShortRateLimitIsWaitedOut(t *testing.T) {
	f := newFixture(t)
	var refusedAt atomic.Pointer[time.Time]
	f.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		refusedAt.CompareAndSwap(nil, new(time.Now()))
		early := time.Since(*refusedAt.Load()) < time.Second
		if early {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return early
	}
	f.Start()
	expect(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{}, f.image.Descriptor.Digest)
}

func TestRefusalHasTheRegistrysWords(t *testing.T) {
	f := newFixture(t)
	f.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, `{"errors": [{"code": "DENIED", "message": "the image is quarantined"}]}`, http.StatusForbidden)
		return true
	}
	f.Start()
	for name, kind := range map[string]Kind{f.Host() + "/app:1": Manifest, f.layerIn("app"): Blob} {
		if _, err := get(t, f.cluster(), kind, name, Credentials{}); !errors.Is(err, ErrDenied) || !strings.Contains(err.Error(), "the image is quarantined") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
