package download

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func program() []byte { return bytes.Repeat([]byte("0123456789"), 100_000) }

// site has the checksum of program, and leaves the program itself to serve. It returns the means to fetch it, and where to.
func site(t *testing.T, serve http.HandlerFunc) (fetch func() error, path string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/kubelet", serve)
	mux.HandleFunc("/kubelet"+SumSuffix, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%x  kubelet\n", sha256.Sum256(program()))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	path = filepath.Join(t.TempDir(), "kubelet")
	return func() error { return Source{Client: server.Client()}.Program(t.Context(), server.URL+"/kubelet", path) }, path
}

func serveWhole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(program()))
}

func serveHalf(w http.ResponseWriter) {
	w.Header().Set("Content-Length", fmt.Sprint(len(program())))
	_, _ = w.Write(program()[:len(program())/2])
}

func expectPublished(t *testing.T, err error, path string) {
	t.Helper()
	content, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil || !bytes.Equal(content, program()) {
		t.Fatalf("got %d bytes, %v", len(content), err)
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, _ := os.Stat(path); info.Mode() != 0o755 || len(entries) != 1 {
		t.Errorf("its mode is %s, and its folder holds %v", info.Mode(), entries)
	}
}

func expectNothingRuns(t *testing.T, path string) {
	t.Helper()
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if info, _ := entry.Info(); entry.Name() == filepath.Base(path) || info.Mode()&0o111 != 0 {
			t.Errorf("%s is there, with the mode %s", entry.Name(), info.Mode())
		}
	}
}

func TestACutDownloadResumesInALaterCall(t *testing.T) {
	var mended atomic.Bool
	fetch, path := site(t, func(w http.ResponseWriter, r *http.Request) {
		switch asked := r.Header.Get("Range"); {
		case mended.Load():
			if want := fmt.Sprintf("bytes=%d-", len(program())/2); asked != want {
				t.Errorf("it asks for %q, want %q", asked, want)
			}
			serveWhole(w, r)
		case asked == "":
			serveHalf(w)
		default:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	if fetch() == nil {
		t.Fatal("half a program was accepted")
	}
	expectNothingRuns(t, path)
	mended.Store(true)
	expectPublished(t, fetch(), path)
}

func TestAServerThatCannotResumeStartsAgain(t *testing.T) {
	var requests atomic.Int32
	fetch, path := site(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			serveHalf(w)
		} else {
			_, _ = w.Write(program())
		}
	})
	expectPublished(t, fetch(), path)
	if err := fetch(); err != nil || requests.Load() != 2 {
		t.Errorf("there were %d requests (%v), want none for a program that is there", requests.Load(), err)
	}
}

func TestAServerThatAlwaysCutsIsGivenUp(t *testing.T) {
	fetch, path := site(t, func(w http.ResponseWriter, _ *http.Request) { serveHalf(w) })
	if fetch() == nil {
		t.Error("half a program was accepted")
	}
	expectNothingRuns(t, path)
}

func TestWhatAnEarlierCallLeftIsNotTrusted(t *testing.T) {
	for _, left := range [][]byte{[]byte("damaged"), program(), append(program(), "more"...)} {
		fetch, path := site(t, serveWhole)
		if err := os.WriteFile(filepath.Join(filepath.Dir(path), ".kubelet.partial"), left, 0o600); err != nil {
			t.Fatal(err)
		}
		expectPublished(t, fetch(), path)
	}
}

func TestAWrongChecksumIsRefused(t *testing.T) {
	fetch, path := site(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "another program") })
	if err := fetch(); err == nil || !strings.Contains(err.Error(), "does not match its checksum") {
		t.Errorf("error = %v", err)
	}
	expectNothingRuns(t, path)
}

func TestAMissingProgramIsNotFound(t *testing.T) {
	fetch, path := site(t, http.NotFound)
	if err := fetch(); !errors.Is(err, ErrNotFound) {
		t.Errorf("error = %v", err)
	}
	expectNothingRuns(t, path)
}
