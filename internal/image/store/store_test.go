package store

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/disk"
)

func TestLaterLoadsWinOnTheirNodes(t *testing.T) {
	var catalog Catalog
	for _, step := range []struct {
		version digest.Digest
		nodes   []string
		want    string // What nodes a, b and c hold afterwards.
		entries int
	}{
		{"1", []string{"a", "b"}, "11-", 1},
		{"2", []string{"b"}, "12-", 2},
		{"3", nil, "333", 1},
		{"4", []string{"c"}, "334", 2},
		{"5", []string{"a", "c"}, "535", 2},
	} {
		catalog = catalog.With(Image{Pin: image.Pin{Name: "app", Digest: step.version}, Nodes: step.nodes})
		got := ""
		for _, node := range []string{"a", "b", "c"} {
			pins := catalog.Pins(node, "")
			if len(pins) == 0 {
				got += "-"
			}
			for _, pin := range pins {
				got += string(pin.Digest)
			}
		}
		if got != step.want || len(catalog) != step.entries {
			t.Errorf("after version %s: nodes hold %s in %d entries, want %s in %d", step.version, got, len(catalog), step.want, step.entries)
		}
	}
	if left := catalog.Without("app"); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func newStore(t *testing.T) Store {
	s := Store(t.TempDir())
	if err := os.Mkdir(string(s.Blobs()), 0o700); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCollectKeepsWhatIsInUse(t *testing.T) {
	s := newStore(t)
	used, usedErr := s.Blobs().PutBytes([]byte("used"))
	unused, unusedErr := s.Blobs().PutBytes([]byte("unused"))
	running, discard, stageErr := s.Stage(t.Context())
	if err := errors.Join(usedErr, unusedErr, stageErr,
		os.Mkdir(s.path("staging-killed"), 0o700),
		s.Save(Catalog{{Blobs: []digest.Digest{used.Digest}}}),
		s.Collect()); err != nil {
		t.Fatal(err)
	}
	if !s.Blobs().Has(used.Digest) || s.Blobs().Has(unused.Digest) {
		t.Error("the wrong blobs were removed")
	}
	if _, err := os.Stat(string(running)); err != nil {
		t.Errorf("a running load lost its folder: %v", err)
	}
	discard()
	var left []string
	for _, entry := range entries(string(s)) {
		left = append(left, entry.Name())
	}
	if !slices.Equal(left, []string{"blobs", "catalog.json"}) {
		t.Errorf("left %v", left)
	}
}

func TestNewerCatalogIsRefusedAndNothingCollected(t *testing.T) {
	s := newStore(t)
	kept, err := s.Blobs().PutBytes([]byte("kept"))
	if err := errors.Join(err, disk.WriteJSON(s.path("catalog.json"), catalogFile{FormatVersion: formatVersion + 1})); err != nil {
		t.Fatal(err)
	}
	if _, newer := errors.AsType[*disk.NewerFormatError](s.Collect()); !newer || !s.Blobs().Has(kept.Digest) {
		t.Error("a newer catalog was taken for an empty one")
	}
}

func TestANodeKeepsItsImageUntilOneComesThatItCanRun(t *testing.T) {
	var catalog Catalog
	for _, step := range []struct {
		version       digest.Digest
		architectures []string
		want          string // What a node of amd64 and one of arm64 hold afterwards.
		entries       int
	}{
		{"1", []string{"amd64"}, "1-", 1},
		{"2", []string{"arm64"}, "12", 2},
		{"3", []string{"amd64", "arm64"}, "33", 1},
		{"4", []string{"amd64"}, "43", 2},
		{"5", []string{"amd64"}, "53", 2},
		{"6", nil, "66", 1},
	} {
		added := Image{Pin: image.Pin{Name: "app", Digest: step.version}, IDs: map[string]digest.Digest{}}
		for _, architecture := range step.architectures {
			added.IDs[architecture] = step.version
		}
		catalog = catalog.With(added)
		got := ""
		for _, architecture := range []string{"amd64", "arm64"} {
			got += string(append(catalog.Pins("node", architecture), image.Pin{Digest: "-"})[0].Digest)
		}
		if got != step.want || len(catalog) != step.entries {
			t.Errorf("after %s the nodes hold %s from %d entries, want %s from %d", step.version, got, len(catalog), step.want, step.entries)
		}
	}
}
