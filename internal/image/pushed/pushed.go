// Package pushed is the registry that users push their images to.
package pushed

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/olareg/olareg"
	"github.com/olareg/olareg/config"

	"raftup.dev/raftup/internal/linux/disk"
)

// Registry keeps each repository as an OCI layout.
type Registry struct {
	dir     string
	library *olareg.Server
}

// Open serves the repositories in a folder. The caller closes the registry.
func Open(dir string) (*Registry, error) {
	if err := disk.MakeFolder(dir, 0o700); err != nil {
		return nil, err
	}
	return &Registry{dir, olareg.New(config.Config{
		// A pod may name an image by its digest long after its tag has moved on, so untagged ones stay.
		Storage: config.ConfigStorage{StoreType: config.StoreDir, RootDir: dir, GC: config.ConfigGC{Untagged: new(false)}},
		API:     config.ConfigAPI{DeleteEnabled: new(true)},
		Log:     slog.With("service", "push registry"),
	})}, nil
}

// Close ends the registry's background work.
func (r *Registry) Close() error { return r.library.Close() }

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// A web page can reach the loopback too, under a name of its own or with an Origin.
	if host := (&url.URL{Host: request.Host}).Hostname(); host != "localhost" && host != "127.0.0.1" || request.Header.Get("Origin") != "" {
		http.Error(w, "this registry answers only to the names localhost and 127.0.0.1, and not to web pages", http.StatusForbidden)
		return
	}
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		r.library.ServeHTTP(w, request)
		return
	}
	// The library syncs nothing. It gives a blob its name once it has read the body, and then acknowledges it.
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean("/"+request.URL.Path), "/v2/"), "/")
	sync := func() error {
		if err := disk.SyncTree(request.Context(), filepath.Join(r.dir, top)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	request.Body = syncedBody{request.Body, sync}
	r.library.ServeHTTP(syncedAnswer{w, sync}, request)
}

// syncedBody ends only when all that was read before is on disk.
type syncedBody struct {
	io.ReadCloser
	sync func() error
}

func (b syncedBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	switch {
	case !errors.Is(err, io.EOF):
	case n > 0:
		return n, nil
	default:
		if err := b.sync(); err != nil {
			return 0, err
		}
	}
	return n, err
}

// syncedAnswer reports a success only when that is on disk.
type syncedAnswer struct {
	http.ResponseWriter
	sync func() error
}

func (a syncedAnswer) WriteHeader(status int) {
	if status < http.StatusMultipleChoices {
		if err := a.sync(); err != nil {
			slog.Error("cannot store a pushed image", "error", err)
			status = http.StatusInternalServerError
		}
	}
	a.ResponseWriter.WriteHeader(status)
}
