package source

import (
	"bytes"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/fuzz"
)

// checkArchive wants each image that is accepted to be whole, and under a name that the kubelet would use.
func checkArchive(t *testing.T, archive []byte) {
	r := newReader(t)
	r.Stdin = bytes.NewReader(archive)
	images, err := r.Read(t.Context(), Stdin)
	if err == nil && len(images) == 0 {
		t.Fatal("got neither an image nor an error")
	}
	for _, staged := range images {
		if name, err := image.ParseName(staged.Name); err != nil || name.String() != staged.Name {
			t.Fatalf("the name is %q", staged.Name)
		}
		size := int64(0)
		for _, id := range staged.Blobs {
			content, err := r.Staging.Read(id)
			if size += int64(len(content)); err != nil || digest.FromBytes(content) != id {
				t.Fatalf("blob %s is damaged: %v", id, err)
			}
		}
		if size != staged.Size || !slices.Contains(staged.Blobs, staged.Digest) || !slices.Contains(staged.Blobs, staged.ID) {
			t.Fatalf("%d bytes are staged for %+v", size, staged)
		}
	}
}

func FuzzArchive(f *testing.F) {
	tiny := imagetest.FromLayers(runtime.GOARCH, []byte("layer")).Named("app:1")
	oci, docker := imagetest.Layout(tiny).Tar(), imagetest.DockerLayout(tiny).Tar()
	fuzz.Check(f, 200, []string{string(oci), string(docker), string(gzipped(oci)), string(zstdPacked(docker))},
		func(t *testing.T, input string) { checkArchive(t, []byte(input)) })
}

// FuzzImageList changes the one file that no digest protects, in an archive that is otherwise sound.
func FuzzImageList(f *testing.F) {
	one := app("1").Named("app:1")
	files := imagetest.DockerLayout(one)
	maps.Copy(files, imagetest.Layout(one, imagetest.Index(app("2"), foreign()).Named("app:2")))
	fuzz.Check(f, 300, []string{string(files["index.json"]), string(files["manifest.json"])}, func(t *testing.T, list string) {
		lists := imagetest.Files{"index.json": []byte(list), "manifest.json": nil}
		if strings.HasPrefix(list, "[") {
			lists = imagetest.Files{"index.json": nil, "manifest.json": []byte(list)}
		}
		checkArchive(t, changed(files, lists).Tar())
	})
}
