package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/wait"

	"raftup.dev/raftup/internal/image/imagetest"
)

// startRealRegistry runs the distribution project's registry with one image, app:1, and returns its address.
func startRealRegistry(t *testing.T, image imagetest.Image) *url.URL {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	address, config := &url.URL{Scheme: "http", Host: free.Addr().String()}, filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", t.TempDir(), address.Host), 0o600))
	registry := exec.CommandContext(t.Context(), "docker-registry", "serve", config)
	must(t, registry.Start())
	t.Cleanup(func() { _ = registry.Wait() })
	send := func(method, to, kind string, body []byte) (location string, err error) {
		request, err := http.NewRequestWithContext(t.Context(), method, to, bytes.NewReader(body))
		must(t, err)
		request.Header.Set("Content-Type", kind)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			t.Fatalf("%s %s: %s", method, to, response.Status)
		}
		return response.Header.Get("Location"), nil
	}
	must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := send(http.MethodGet, address.String()+"/v2/", "", nil)
		return err == nil, nil
	}))
	for _, id := range append([]digest.Digest{image.ID}, image.Layers...) {
		upload, err := send(http.MethodPost, address.String()+"/v2/app/blobs/uploads/", "", nil)
		must(t, err)
		_, err = send(http.MethodPut, upload+"&digest="+id.String(), "application/octet-stream", image.Blobs[id])
		must(t, err)
	}
	_, err = send(http.MethodPut, address.String()+"/v2/app/manifests/1", image.Descriptor.MediaType, image.Blobs[image.Descriptor.Digest])
	must(t, err)
	return address
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// quirk answers a request in the place of the registry, to which pass hands it. count is how often its path has been asked for before.
type quirk func(w http.ResponseWriter, request *http.Request, count int, pass http.Handler)

func refuseHead(status int) quirk {
	return func(w http.ResponseWriter, request *http.Request, _ int, pass http.Handler) {
		if request.Method == http.MethodHead {
			w.WriteHeader(status)
		} else {
			pass.ServeHTTP(w, request)
		}
	}
}

func failTwice(status int) quirk {
	return func(w http.ResponseWriter, request *http.Request, count int, pass http.Handler) {
		if count < 2 {
			w.WriteHeader(status)
		} else {
			pass.ServeHTTP(w, request)
		}
	}
}

// closedFor refuses every request that comes before the time that it names.
func closedFor(status int, name func(until time.Time) string) quirk {
	opening := sync.OnceValue(func() time.Time { return time.Now().Truncate(time.Second).Add(3 * time.Second) })
	return func(w http.ResponseWriter, request *http.Request, _ int, pass http.Handler) {
		if time.Now().After(opening()) {
			pass.ServeHTTP(w, request)
			return
		}
		w.Header().Set("Retry-After", name(opening()))
		w.WriteHeader(status)
	}
}

// rewriting changes the headers of the registry's answer, and sends at most limit bytes of its body.
func rewriting(limit int, change func(http.Header)) quirk {
	return func(w http.ResponseWriter, request *http.Request, _ int, pass http.Handler) {
		answer := httptest.NewRecorder()
		pass.ServeHTTP(answer, request)
		maps.Copy(w.Header(), answer.Header())
		change(w.Header())
		w.WriteHeader(answer.Code)
		_ = http.NewResponseController(w).Flush()
		_, _ = w.Write(answer.Body.Next(limit))
	}
}

func TestRealRegistryBehindAProxyThatMisbehaves(t *testing.T) {
	image := imagetest.New(imagetest.Files{"data": bytes.Repeat([]byte("0123456789"), 50_000)})
	registry := httputil.NewSingleHostReverseProxy(startRealRegistry(t, image))
	registry.ErrorLog = log.New(io.Discard, "", 0)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		refuseHead(http.StatusForbidden)(w, request, 0, registry)
	}))
	t.Cleanup(storage.Close)
	inSeconds := func(until time.Time) string { return fmt.Sprint(int(time.Until(until).Seconds()) + 1) }
	quirks := map[string]quirk{
		"none":                   func(w http.ResponseWriter, r *http.Request, _ int, pass http.Handler) { pass.ServeHTTP(w, r) },
		"429 for some seconds":   closedFor(http.StatusTooManyRequests, inSeconds),
		"503 until a date":       closedFor(http.StatusServiceUnavailable, func(until time.Time) string { return until.UTC().Format(http.TimeFormat) }),
		"no digest":              rewriting(math.MaxInt, func(h http.Header) { h.Del("Docker-Content-Digest") }),
		"no length":              rewriting(math.MaxInt, func(h http.Header) { h.Del("Content-Length") }),
		"a wrong type":           rewriting(math.MaxInt, func(h http.Header) { h.Set("Content-Type", "text/plain") }),
		"connections that break": rewriting(200_000, func(http.Header) {}),
		"no ranges, and a break": func(w http.ResponseWriter, r *http.Request, count int, pass http.Handler) {
			r.Header.Del("Range")
			rewriting(200_000*max(count*count, 1), func(http.Header) {})(w, r, count, pass)
		},
		"storage that is signed for GET": func(w http.ResponseWriter, r *http.Request, _ int, _ http.Handler) {
			http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusTemporaryRedirect)
		},
		// Amazon's public registry does this.
		"tokens that no HEAD of a blob is good for": func(w http.ResponseWriter, r *http.Request, count int, pass http.Handler) {
			switch {
			case r.URL.Path == "/token":
				failTwice(http.StatusTooManyRequests)(w, r, count, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"token": "t"}`) }))
			case r.Header.Get("Authorization") == "" || r.Method == http.MethodHead && strings.Contains(r.URL.Path, "/blobs/"):
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				pass.ServeHTTP(w, r)
			}
		},
		"a reset": func(w http.ResponseWriter, r *http.Request, count int, pass http.Handler) {
			if count > 0 {
				pass.ServeHTTP(w, r)
			} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_ = errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close())
			}
		},
	}
	for _, status := range []int{400, 401, 403, 404, 405, 500, 501} {
		quirks[fmt.Sprint(status, " to HEAD")] = refuseHead(status)
	}
	for _, status := range []int{408, 429, 500, 502, 503, 504} {
		quirks[fmt.Sprint(status, " twice")] = failTwice(status)
	}
	for name, misbehave := range quirks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var mutex sync.Mutex
			counts, downloads := map[string]int{}, 0
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				mutex.Lock()
				count := counts[request.URL.Path]
				counts[request.URL.Path]++
				if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
					downloads++
				}
				mutex.Unlock()
				misbehave(w, request, count, registry)
			}))
			defer proxy.Close()
			cache, app := New(Config{Dir: t.TempDir()}), proxy.Listener.Addr().String()+"/app"
			expect(t, cache, Manifest, app+":1", Credentials{}, image.Descriptor.Digest)
			for _, id := range []digest.Digest{image.ID, image.Layers[0]} {
				expect(t, cache, Blob, app+"@"+id.String(), Credentials{}, id)
			}
			if proxy.Close(); name == "none" && downloads != 2 {
				t.Errorf("two blobs took %d downloads", downloads)
			}
		})
	}
}

func TestLastingRefusalEndsWithItsWords(t *testing.T) {
	for _, wait := range []string{"", "3600"} {
		f, requests := newFixture(t), new(atomic.Int32)
		f.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			requests.Add(1)
			w.Header().Set("Retry-After", wait)
			http.Error(w, `{"errors": [{"code": "TOOMANYREQUESTS", "message": "your pull limit is reached"}]}`, http.StatusTooManyRequests)
			return true
		}
		f.Start()
		_, err := get(t, f.cluster(), Manifest, f.Host()+"/app:1", Credentials{})
		if err == nil || !strings.Contains(err.Error(), "your pull limit is reached") || requests.Load() > 2+maxRepeats {
			t.Errorf("with Retry-After %q, %d requests gave %v", wait, requests.Load(), err)
		}
	}
}

func TestEveryRefusalKeepsItsWords(t *testing.T) {
	for _, status := range []int{401, 403, 404, 451} {
		for _, body := range []string{`{"errors": [{"code": "DENIED", "message": "a policy forbids it"}]}`, "a policy forbids it"} {
			f := newFixture(t)
			f.Intercept = func(w http.ResponseWriter, _ *http.Request) bool { http.Error(w, body, status); return true }
			f.Start()
			for kind, name := range map[Kind]string{Manifest: "/app:1", Blob: "/app@" + digest.FromString("any").String()} {
				if _, err := get(t, f.cluster(), kind, f.Host()+name, Credentials{}); err == nil || !strings.Contains(err.Error(), "a policy forbids it") {
					t.Errorf("%d with %s, for %s: %v", status, body, name, err)
				}
			}
		}
	}
}
