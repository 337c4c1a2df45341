package depot

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// handlePrograms lets machines fetch the releases and the builds of Kubernetes that this computer has, or a peer.
func (d Depot) handlePrograms(mux *http.ServeMux) {
	var sums sync.Map
	serve := func(w http.ResponseWriter, r *http.Request, path string) {
		path, wantsSum := strings.CutSuffix(path, download.SumSuffix)
		if _, err := os.Stat(path); err != nil {
			d.Peers.relay(w, r)
			return
		} else if !wantsSum {
			http.ServeFile(w, r, path)
			return
		}
		sum, known := sums.Load(path)
		if !known {
			var err error
			if sum, err = download.Sum(path); err != nil {
				http.NotFound(w, r)
				return
			}
			sums.Store(path, sum)
		}
		fmt.Fprintln(w, sum)
	}
	under := func(dir string) string {
		return "GET " + agentapi.ProgramsPath + strings.TrimPrefix(dir, nodefs.ProgramsDir)
	}
	mux.HandleFunc(under(nodefs.ReleasesDir)+"/{id}/{name}", func(w http.ResponseWriter, r *http.Request) {
		if id, name := r.PathValue("id"), r.PathValue("name"); release.IsID(id) && strings.TrimSuffix(name, download.SumSuffix) == release.Executable {
			serve(w, r, filepath.Join(d.ReleasesDir, id, name))
		} else {
			http.NotFound(w, r)
		}
	})
	mux.HandleFunc(under(nodefs.BuildsDir)+"/{id}/{architecture}/{name}", func(w http.ResponseWriter, r *http.Request) {
		id, architecture, name := r.PathValue("id"), r.PathValue("architecture"), r.PathValue("name")
		if (spec.Software{Build: id}).Validate() == nil && !strings.ContainsAny(architecture, "./") && slices.Contains(kubebuild.Programs, strings.TrimSuffix(name, download.SumSuffix)) {
			serve(w, r, d.Builds.Path(id, architecture, name))
		} else {
			http.NotFound(w, r)
		}
	})
}
