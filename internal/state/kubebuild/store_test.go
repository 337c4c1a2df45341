package kubebuild

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/state/nodefs"
)

// TestMain stands in for a program of Kubernetes, whose version lies in a file beside it.
func TestMain(m *testing.M) {
	if slices.Contains(Programs, filepath.Base(os.Args[0])) {
		version, _ := os.ReadFile(os.Args[0] + ".version")
		fmt.Printf("Kubernetes %s\n", version)
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// newFolder is laid out like a conda environment.
func newFolder(t *testing.T, version string) string {
	self, err := os.Executable()
	must(t, err)
	bin := filepath.Join(t.TempDir(), "bin")
	must(t, os.Mkdir(bin, 0o755))
	for _, name := range Programs {
		must(t, os.Symlink(self, filepath.Join(bin, name)))
		must(t, os.WriteFile(filepath.Join(bin, name+".version"), []byte(version), 0o600))
	}
	return filepath.Dir(bin)
}

func TestAFolderIsImportedAndLaterPruned(t *testing.T) {
	store := Store(t.TempDir())
	build, err := store.Choose(t.Context(), Wish{Version: "v1.34", From: newFolder(t, "v1.34.3+dirty")})
	if err != nil || build.Version != "v1.34.3" || !IsImported(build.ID) || store.IDs() != nil {
		t.Fatalf("chose %+v (%v), and stored %q", build, err, store.IDs())
	}
	must(t, store.Obtain(t.Context(), build, runtime.GOARCH, WorkerPrograms, nil))
	if info, err := os.Lstat(store.Path(build.ID, runtime.GOARCH, nodefs.Kubelet)); err != nil || info.Mode() != 0o755 {
		t.Fatalf("the kubelet is %v, %v", info, err)
	}
	expectError(t, store.Obtain(t.Context(), build, "other", WorkerPrograms, nil), "came from a folder")

	must(t, store.Prune(nil))
	must(t, os.Chtimes(store.Path(build.ID, "", ""), time.Time{}, time.Now().Add(-48*time.Hour)))
	must(t, store.Prune([]string{build.ID}))
	if !store.Has(build.ID, runtime.GOARCH, WorkerPrograms) {
		t.Fatal("a build that is new or needed was pruned")
	}
	if must(t, store.Prune(nil)); store.IDs() != nil {
		t.Errorf("the store still has %q", store.IDs())
	}
}

func TestAWrongFolderIsRefused(t *testing.T) {
	choose := func(version, folder string) error {
		_, err := Store(t.TempDir()).Choose(t.Context(), Wish{Version: version, From: folder})
		return err
	}
	expectError(t, choose("", t.TempDir()), "has no kube-apiserver")
	expectError(t, choose("", newFolder(t, "v1.30.0")), "and not v1.30.0")
	folder := newFolder(t, "v1.34.30")
	expectError(t, choose("v1.34.3", folder), "v1.34.3 was asked for")
	must(t, os.WriteFile(filepath.Join(folder, "bin", "kubelet.version"), []byte("v1.33.1"), 0o600))
	expectError(t, choose("", folder), "give programs of one version")
}

func TestAMinorVersionIsFetchedOnce(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/stable-1.34.txt", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "v1.34.7") })
	mux.HandleFunc("/stable-1.33.txt", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "v1.34.7") })
	mux.HandleFunc("/v1.34.7/bin/linux/"+runtime.GOARCH+"/{name}", func(w http.ResponseWriter, r *http.Request) {
		if name, isSum := strings.CutSuffix(r.PathValue("name"), ".sha256"); isSum {
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(name)))
		} else {
			fmt.Fprint(w, name)
		}
	})
	mirror, store := httptest.NewServer(mux), Store(t.TempDir())
	defer mirror.Close()
	_, err := store.Choose(t.Context(), Wish{Version: "v1.33", Mirror: mirror.URL})
	expectError(t, err, "name a patch")
	for range 2 {
		build, err := store.Choose(t.Context(), Wish{Version: "v1.34", Mirror: mirror.URL + "/"})
		must(t, err)
		must(t, store.Obtain(t.Context(), build, runtime.GOARCH, Programs, nil))
		if content, err := os.ReadFile(store.Path("v1.34.7", runtime.GOARCH, nodefs.Proxy)); build.ID != "v1.34.7" || string(content) != nodefs.Proxy {
			t.Fatalf("chose %+v, whose proxy is %q (%v)", build, content, err)
		}
		mirror.Close()
	}
	for _, version := range []string{"", BuiltIn().Version, fmt.Sprint("v1.", Minor(BuiltIn().Version))} {
		if build, err := store.Choose(t.Context(), Wish{Version: version, Mirror: mirror.URL}); build != BuiltIn() || err != nil {
			t.Errorf("%q gives %+v, %v", version, build, err)
		}
	}
}
