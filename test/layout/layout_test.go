// Package layout holds the code to the floors that docs/architecture.md describes.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const internal = "../../internal"

// floors go from the top down. A package imports only from its own folder and from lower floors.
var floors = [][]string{
	{"cli"}, {"upstream"}, {"workflow", "daemon"}, {"protocol"},
	{"operator"}, {"monitor"}, {"volume"}, {"network"}, {"image"},
	{"auth"}, {"state"}, {"linux"}, {"base"},
}

func floorOf(folder string) int {
	return slices.IndexFunc(floors, func(floor []string) bool { return slices.Contains(floor, folder) })
}

func TestInternalHasOnlyTheFloors(t *testing.T) {
	entries, err := os.ReadDir(internal)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	if want := slices.Sorted(slices.Values(slices.Concat(floors...))); !slices.Equal(found, want) {
		t.Errorf("internal holds %q, want %q", found, want)
	}
}

// upstreamPrograms are slow to compile, and would make every importer so.
var upstreamPrograms = []string{"k8s.io/kubernetes/cmd/", "github.com/containerd/containerd/v2/cmd/", "go.etcd.io/etcd/server/", "github.com/coredns/"}

func TestImportsPointDown(t *testing.T) {
	checked := 0
	err := fs.WalkDir(os.DirFS(internal), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(internal, path), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from, _, _ := strings.Cut(path, "/")
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			rest, isOwn := strings.CutPrefix(imported, "raftup.dev/raftup/internal/")
			to, _, _ := strings.Cut(rest, "/")
			switch {
			case isOwn && to != from && (floorOf(to) <= floorOf(from) || to == "upstream"):
				t.Errorf("%s imports %s, which is not on a floor that it may use", path, rest)
			case from != "upstream" && slices.ContainsFunc(upstreamPrograms, func(program string) bool { return strings.HasPrefix(imported, program) }):
				t.Errorf("%s imports %s, which only internal/upstream may", path, imported)
			case isOwn:
				checked++
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
