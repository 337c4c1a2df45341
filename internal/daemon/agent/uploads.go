package agent

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// handlePrograms takes those of an upgrade from the administrator. The registry then serves them to the other machines.
func handlePrograms(mux *http.ServeMux) {
	var unpacking sync.Mutex
	mux.Handle("PUT "+keeperapi.ReleasePath+"{id}", keeperapi.ServeTransfer(func(_ http.ResponseWriter, r *http.Request) error {
		id := r.PathValue("id")
		if !release.IsID(id) {
			return fmt.Errorf("%q is not a release", id)
		}
		unpacking.Lock()
		defer unpacking.Unlock()
		if err := fetchRelease(r.Context(), id, func(_, into string) error { return receive(r.Body, into) }); err != nil {
			return err
		}
		return drain(r, filepath.Join(nodefs.ReleasesDir, id))
	}))
	mux.Handle("PUT "+keeperapi.BuildPath+"{id}/{architecture}/{name}", keeperapi.ServeTransfer(func(_ http.ResponseWriter, r *http.Request) error {
		id, architecture, name := r.PathValue("id"), r.PathValue("architecture"), r.PathValue("name")
		if (spec.Software{Build: id}).Validate() != nil || strings.ContainsAny(architecture, "./") || !slices.Contains(kubebuild.Programs, name) {
			return fmt.Errorf("%q is not a program of Kubernetes", r.URL.Path)
		}
		return builds.Fill(r.Context(), id, architecture, []string{name}, func(_, path string) error { return receive(r.Body, path) })
	}))
}

// drain reads what is left of a program that the machine had already, so that its sender sees no broken connection.
func drain(r *http.Request, wanted string) error {
	_, readErr := io.Copy(io.Discard, io.LimitReader(r.Body, download.MaxSize))
	_, err := os.Stat(wanted)
	return errors.Join(readErr, err)
}

func receive(program io.ReadCloser, path string) error {
	return download.Place(http.MaxBytesReader(nil, program, download.MaxSize), path)
}
