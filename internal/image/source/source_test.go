package source

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/platforms"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/image/store"
)

const hub = "docker.io/library/"

// names maps each image's name to its ID.
type names = map[string]digest.Digest

func app(version string) imagetest.Image {
	return imagetest.New(imagetest.Files{"base": bytes.Repeat([]byte("base"), 700)}, imagetest.Files{"version": []byte(version)})
}

func foreign() imagetest.Image { return imagetest.For("s390x", imagetest.Files{"foreign": nil}) }

func newReader(t *testing.T) *Reader {
	return &Reader{
		Staging: blob.Dir(t.TempDir()), Cache: cache.New(cache.Config{Dir: t.TempDir()}),
		Found: func(Origin) {}, Progress: func(int) {},
	}
}

func write(t *testing.T, dir string, files imagetest.Files) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func saved(t *testing.T, archive []byte) string {
	return filepath.Join(write(t, t.TempDir(), imagetest.Files{"Saved.tar": archive}), "Saved.tar")
}

func changed(files imagetest.Files, changes imagetest.Files) imagetest.Files {
	files = maps.Clone(files)
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_ string, content []byte) bool { return content == nil })
	return files
}

func gzipped(data []byte) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write(data)
	writer.Close()
	return buffer.Bytes()
}

func zstdPacked(data []byte) []byte {
	writer, _ := zstd.NewWriter(nil)
	return writer.EncodeAll(data, nil)
}

func expect(t *testing.T, r *Reader, argument string, want names) []store.Image {
	t.Helper()
	staged, err := r.Read(t.Context(), argument)
	if err != nil {
		t.Fatal(err)
	}
	got := names{}
	for _, one := range staged {
		got[one.Name] = one.ID
		for _, id := range append(one.Blobs, one.Digest, one.ID) {
			if !r.Staging.Has(id) {
				t.Errorf("%s lacks %s", one.Name, id)
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	return staged
}

func refuse(t *testing.T, r *Reader, argument, want string) {
	t.Helper()
	if _, err := r.Read(t.Context(), argument); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestLayouts(t *testing.T) {
	one, two := app("1"), app("2")
	both := names{hub + "app:1": one.ID, "example.test/b:2": two.ID}
	first := names{hub + "app:1": one.ID}
	docker := imagetest.DockerLayout(one.Named("app:1"))
	attestation := imagetest.For("unknown", imagetest.Files{"statement": nil})
	attestation.Descriptor.Platform.OS = "unknown"
	buildx := imagetest.Layout(imagetest.Index(foreign(), one, attestation).Annotated(images.AnnotationImageName, "docker.io/library/app:1"))
	layer := one.Layers[1].Encoded() + "/layer.tar"
	for name, test := range map[string]struct {
		files imagetest.Files
		want  names
	}{
		"docker":                 {imagetest.DockerLayout(one.Named("app:1"), two.Named("example.test/b:2")), both},
		"docker, packed layer":   {changed(docker, imagetest.Files{layer: gzipped(docker[layer])}), first},
		"docker, empty index":    {changed(docker, imagetest.Files{"index.json": []byte(`{"manifests":null}`)}), first},
		"docker, edited list":    {changed(docker, imagetest.Files{"manifest.json": []byte("\ufeff" + string(docker["manifest.json"]) + "\r\n")}), first},
		"docker, no name":        {imagetest.DockerLayout(one), names{hub + "saved:latest": one.ID}},
		"oci":                    {imagetest.Layout(one.Named("app:1"), two.Named("example.test/b:2")), both},
		"oci, only a tag":        {imagetest.Layout(one.Named("v3")), names{hub + "saved:v3": one.ID}},
		"oci, platforms on top":  {imagetest.Layout(foreign().Named("app:1"), one.Named("app:1")), first},
		"oci, with a signature":  {imagetest.Layout(one.Named("app:1"), two.Annotated(images.AnnotationManifestSubject, "x")), first},
		"buildx":                 {buildx, first},
		"other platform unsaved": {changed(buildx, imagetest.Files{imagetest.BlobPath(foreign().Descriptor.Digest): nil}), first},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder := imagetest.Files{}
			for name, content := range test.files {
				inFolder["./folder/"+name] = content
			}
			for _, archive := range [][]byte{test.files.Tar(), gzipped(test.files.Tar()), zstdPacked(test.files.Tar()), inFolder.Tar()} {
				expect(t, newReader(t), saved(t, archive), test.want)
			}
			expect(t, newReader(t), write(t, filepath.Join(t.TempDir(), "saved"), test.files), test.want)
		})
	}
}

func TestRepeatedLayerIsALink(t *testing.T) {
	one := app("1")
	files, layer := imagetest.DockerLayout(one.Named("app:1")), one.Layers[0].Encoded()+"/layer.tar"
	var archive bytes.Buffer
	if err := tar.NewWriter(&archive).WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: layer, Linkname: "../first/layer.tar"}); err != nil {
		t.Fatal(err)
	}
	archive.Write(changed(files, imagetest.Files{layer: nil, "first/layer.tar": files[layer]}).Tar())
	r := newReader(t)
	r.Stdin = &archive
	expect(t, r, Stdin, names{hub + "app:1": one.ID})
}

func TestPlatformDecidesTheDigest(t *testing.T) {
	one, other := app("1"), foreign()
	index := imagetest.Index(other, one)
	path := saved(t, imagetest.Layout(index.Named("app:1")).Tar())
	r := newReader(t)
	if got := expect(t, r, path, names{hub + "app:1": one.ID})[0].Digest; got != index.Descriptor.Digest {
		t.Errorf("the index's digest was lost: %s", got)
	}
	r.Platform = other.Descriptor.Platform
	if got := expect(t, r, path, names{hub + "app:1": other.ID})[0].Digest; got != other.Descriptor.Digest {
		t.Errorf("a node would choose its own platform from %s", got)
	}
}

func TestEachArchitectureOfTheNodesIsTaken(t *testing.T) {
	one, other := app("1"), foreign()
	index := imagetest.Index(other, one)
	both := map[string]digest.Digest{runtime.GOARCH: one.ID, "s390x": other.ID}
	for name, c := range map[string]struct {
		files imagetest.Files
		ids   map[string]digest.Digest
		// digest is empty if an index has to be made.
		digest digest.Digest
	}{
		"an index":         {imagetest.Layout(index.Named("app:1")), both, index.Descriptor.Digest},
		"platforms on top": {imagetest.Layout(other.Named("app:1"), one.Named("app:1")), both, ""},
		"one unsaved": {
			changed(imagetest.Layout(index.Named("app:1")), imagetest.Files{imagetest.BlobPath(other.Layers[0]): nil}),
			map[string]digest.Digest{runtime.GOARCH: one.ID}, index.Descriptor.Digest,
		},
		"only the other": {imagetest.Layout(other.Named("app:1")), map[string]digest.Digest{"s390x": other.ID}, other.Descriptor.Digest},
	} {
		r := newReader(t)
		r.Architectures = []string{runtime.GOARCH, "riscv64", "s390x"}
		staged, err := r.Read(t.Context(), saved(t, c.files.Tar()))
		if err != nil || len(staged) != 1 || !maps.Equal(staged[0].IDs, c.ids) || c.digest != "" && staged[0].Digest != c.digest {
			t.Fatalf("%s: got %+v and %v", name, staged, err)
		}
		if _, runs := staged[0].PinOn("riscv64"); runs {
			t.Errorf("%s: a node gets an image that it cannot run", name)
		}
		for architecture, id := range c.ids {
			if got := configurationFor(t, r, staged[0], architecture); got != id {
				t.Errorf("%s: a node of %s finds %s, and not %s", name, architecture, got, id)
			}
		}
	}
}

// configurationFor follows an image's digest as containerd would, through the blobs that are kept.
func configurationFor(t *testing.T, r *Reader, staged store.Image, architecture string) digest.Digest {
	t.Helper()
	kept, err := local.NewStore(t.TempDir())
	var root ocispec.Descriptor
	for _, id := range staged.Blobs {
		data, readErr := r.Staging.Read(id)
		piece := ocispec.Descriptor{Digest: id, Size: int64(len(data))}
		err = errors.Join(err, readErr, content.WriteBlob(t.Context(), kept, id.String(), bytes.NewReader(data), piece))
		if id == staged.Digest {
			root, readErr = image.Describe(data)
			root.Digest, root.Size, err = id, piece.Size, errors.Join(err, readErr)
		}
	}
	found, findErr := images.Config(t.Context(), kept, root, platforms.Only(ocispec.Platform{OS: "linux", Architecture: architecture}))
	if err := errors.Join(err, findErr); err != nil {
		t.Fatal(err)
	}
	return found.Digest
}

func TestCutOffAnywhereIsRefused(t *testing.T) {
	for _, files := range []imagetest.Files{imagetest.DockerLayout(app("1").Named("app:1")), imagetest.Layout(app("1").Named("app:1"))} {
		delete(files, ocispec.ImageLayoutFile)
		plain := files.Tar()
		// Only zeros follow the last file, and nothing is lost without them.
		for archive, end := range map[string]int{string(plain): len(bytes.TrimRight(plain, "\x00")), string(gzipped(plain)): len(gzipped(plain)), string(zstdPacked(plain)): len(zstdPacked(plain))} {
			r := newReader(t)
			for length := 64; length < end; length = min(length+64, max(length+1, end-4)) {
				r.Stdin = strings.NewReader(archive[:length])
				refuse(t, r, Stdin, "cut off")
			}
		}
	}
}

func TestBadArchives(t *testing.T) {
	one := app("1")
	docker, oci := imagetest.DockerLayout(one.Named("app:1")), imagetest.Layout(one.Named("app:1"))
	wrong := bytes.ToUpper(one.Blobs[one.Layers[0]])
	deep := one
	for range maxIndexDepth + 1 {
		deep = imagetest.Index(deep)
	}
	outside, missized := one, one
	outside.Descriptor.Digest = "sha256:../../../etc/passwd"
	missized.Descriptor.Size++
	for want, archive := range map[string][]byte{
		"is empty":                    {},
		"not a tar archive":           bytes.Repeat([]byte("text\n"), 200),
		"`docker export`":             imagetest.Files{"bin/sh": nil}.Tar(),
		"manifest.json is damaged":    changed(docker, imagetest.Files{"manifest.json": []byte("[{")}).Tar(),
		`layer.tar" is damaged`:       changed(docker, imagetest.Files{one.Layers[0].Encoded() + "/layer.tar": wrong}).Tar(),
		`.json" is damaged`:           changed(docker, imagetest.Files{one.ID.Encoded() + ".json": []byte("{}")}).Tar(),
		"is damaged: its digest":      changed(oci, imagetest.Files{imagetest.BlobPath(one.Layers[0]): wrong}).Tar(),
		"is missing":                  changed(oci, imagetest.Files{imagetest.BlobPath(one.Layers[0]): nil}).Tar(),
		"limit of 8 MiB":              changed(oci, imagetest.Files{"index.json": make([]byte, image.MaxMetadataSize+1)}).Tar(),
		"nested deeper":               imagetest.Layout(deep).Tar(),
		"not a SHA-256 digest":        imagetest.Layout(outside).Tar(),
		"but is listed with":          imagetest.Layout(missized).Tar(),
		"several images share":        imagetest.Layout(one, app("2")).Tar(),
		"not linux/" + runtime.GOARCH: imagetest.DockerLayout(foreign()).Tar(),
		"is built in":                 imagetest.Layout(one.Named(image.Pause)).Tar(),
		`"A\x1b:1" is not an image`:   imagetest.DockerLayout(one.Named("A\x1b:1")).Tar(),
	} {
		refuse(t, newReader(t), saved(t, archive), want)
	}
	refuse(t, newReader(t), "missing.tar", "no such file")
	if _, err := stageTar(bytes.NewReader(oci.Tar()), blob.Dir(t.TempDir()), 1000); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestFolderIsNotLeft(t *testing.T) {
	one := app("1")
	path := imagetest.BlobPath(one.Layers[0])
	dir := write(t, t.TempDir(), changed(imagetest.Layout(one.Named("app:1")), imagetest.Files{path: nil}))
	if err := os.Symlink(saved(t, one.Blobs[one.Layers[0]]), filepath.Join(dir, path)); err != nil {
		t.Fatal(err)
	}
	refuse(t, newReader(t), dir, "escapes")
}

func TestTag(t *testing.T) {
	r := newReader(t)
	r.Stdin = bytes.NewReader(imagetest.Layout(app("1")).Tar())
	refuse(t, r, Stdin, "has no name")
	r.Stdin, r.Tag = bytes.NewReader(imagetest.Layout(app("1")).Tar()), "new"
	expect(t, r, Stdin, names{hub + "new:latest": app("1").ID})
	refuse(t, r, saved(t, imagetest.Layout(app("1").Named("a:1"), app("2").Named("a:2")).Tar()), "holds several")
}

func TestInterruptEndsAWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent, writer := io.Pipe()
	defer writer.Close()
	r := newReader(t)
	r.Stdin, r.Progress = io.MultiReader(strings.NewReader("x"), silent), func(int) { cancel() }
	if _, err := r.Read(ctx, Stdin); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNameIsLookedUpInOrder(t *testing.T) {
	inDocker, inRegistry := app("docker"), app("registry")
	registry := imagetest.NewRegistry(t)
	registry.Push("app", "latest", imagetest.Index(foreign(), inRegistry))
	registry.Push("other", "latest", inRegistry)
	registry.Start()
	name := registry.Host() + "/app"
	// The only program on PATH is a stand-in for docker, which holds one image.
	dir := write(t, t.TempDir(), imagetest.Files{
		"saved":             imagetest.DockerLayout(inDocker).Tar(),
		"app/manifest.json": []byte("{}"),
		"docker": []byte(`#!/bin/sh
case "$*" in
  "image inspect "*/app | "image inspect "*" app") echo sha256:1234 ;;
  "save -- sha256:1234") exec /bin/cat "$PATH/saved" ;;
  *) echo No such image >&2; exit 1 ;;
esac`),
	})
	t.Setenv("PATH", dir)
	t.Setenv("SUDO_UID", "")
	t.Chdir(dir)

	r := newReader(t)
	expect(t, r, "app", names{hub + "app:latest": inDocker.ID})
	expect(t, r, name, names{name + ":latest": inDocker.ID})
	expect(t, r, registry.Host()+"/other", names{registry.Host() + "/other:latest": inRegistry.ID})
	refuse(t, r, registry.Host()+"/absent", "docker: \"No such image\"\n  "+registry.Host()+": not found")
	r.From = Registry
	expect(t, r, name, names{name + ":latest": inRegistry.ID})
	if n := registry.Downloads(foreign().Layers[0]); n != 0 {
		t.Error("another platform was downloaded")
	}
	r.From = Podman
	refuse(t, r, name, "podman is not installed")
}

func TestLoadFromARegistry(t *testing.T) {
	pushed, registry := app("1"), imagetest.NewRegistry(t)
	registry.Push("app", "latest", pushed)
	registry.Start()
	first, name := newReader(t), registry.Host()+"/app:latest"
	first.From = Registry
	expect(t, first, name, names{name: pushed.ID})

	t.Run("replaces what is damaged in the cache", func(t *testing.T) {
		// The staged file and the cache's are one.
		if err := os.Truncate(first.Staging.Path(pushed.Layers[0]), 0); err != nil {
			t.Fatal(err)
		}
		second := newReader(t)
		second.From, second.Cache = Registry, first.Cache
		if expect(t, second, name, names{name: pushed.ID}); !second.Staging.Intact(pushed.Layers[0]) {
			t.Error("the damaged layer was taken")
		}
	})
	t.Run("brings back no folder of a deleted cluster", func(t *testing.T) {
		gone := filepath.Join(t.TempDir(), "cluster")
		first.Staging = blob.Dir(filepath.Join(gone, "staging"))
		refuse(t, first, name, "no such file")
		if _, err := os.Stat(gone); err == nil {
			t.Error("it is back")
		}
	})
}
