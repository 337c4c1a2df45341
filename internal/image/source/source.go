// Package source reads the images that a user loads, from wherever they are,
// and checks them. It changes nothing but its staging folder and the machine's cache.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/store"
)

// Origin is a place to look for an image.
type Origin string

// The origins. Anywhere tries the others in this order.
const (
	Anywhere Origin = ""
	File     Origin = "file"
	Docker   Origin = "docker"
	Podman   Origin = "podman"
	Registry Origin = "registry"
)

// Stdin is the argument that means an archive on standard input.
const Stdin = "-"

// Reader puts images into a staging folder.
type Reader struct {
	Staging blob.Dir
	Cache   *cache.Cache
	Stdin   io.Reader
	From    Origin
	// Platform, if set, is taken for every node. Otherwise each of Architectures is taken that the image has, by default this machine's.
	Platform      *ocispec.Platform
	Architectures []string
	// Tag, if set, replaces the name of the one image that is read.
	Tag string
	// Found is told where an image name was found.
	Found func(Origin)
	// Renamed, if set, is told of an image whose builder has printed another digest than it gets here.
	Renamed func(store.Image)
	// Progress is told the size of each piece read, from any goroutine.
	Progress func(bytes int)
}

// Read stages the images of a file, folder or name, and returns an entry for each name of each.
func (r *Reader) Read(ctx context.Context, argument string) ([]store.Image, error) {
	images, err := r.read(ctx, argument)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	return r.name(images)
}

func (r *Reader) read(ctx context.Context, argument string) ([]store.Image, error) {
	if argument == Stdin {
		if file, ok := r.Stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return nil, errors.New("standard input is a terminal: pipe an archive in, as in `docker save app | raftup load-image -`")
		}
		return r.readStream(ctx, r.Stdin, "")
	}
	if r.From == File || (r.From == Anywhere && isPath(argument)) {
		return r.readPath(ctx, argument)
	}
	return r.readName(ctx, argument)
}

// isPath says no to a folder that holds no image, since the source code of the
// image app is often in the folder app, and its program in the file app.
func isPath(argument string) bool {
	suffixes := []string{".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst"}
	if filepath.IsAbs(argument) || strings.HasPrefix(argument, ".") ||
		(!strings.Contains(argument, ":") && slices.Contains(suffixes, filepath.Ext(argument))) {
		return true
	}
	info, err := os.Stat(argument)
	if err != nil {
		return false
	}
	if _, err := image.ParseName(argument); err != nil {
		return true
	}
	if info.IsDir() {
		return holdsImages(argument)
	}
	return !isProgram(argument, info)
}

func holdsImages(dir string) bool {
	// A web application's source may well have a manifest.json.
	for _, marker := range []string{ocispec.ImageLayoutFile, "repositories", "version"} {
		if _, err := os.Stat(filepath.Join(dir, marker)); err != nil {
			continue
		}
		for _, list := range []string{ocispec.ImageIndexFile, dockerManifestFile} {
			if _, err := os.Stat(filepath.Join(dir, list)); err == nil {
				return true
			}
		}
	}
	return false
}

func isProgram(path string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return string(start) == "\x7fELF" || strings.HasPrefix(string(start), "#!")
}

func (r *Reader) readPath(ctx context.Context, path string) ([]store.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return r.readFolder(ctx, path)
	}
	fallback := ""
	if info.Mode().IsRegular() {
		fallback = nameOfPath(path)
	}
	return r.readStream(ctx, file, fallback)
}

func (r *Reader) readName(ctx context.Context, argument string) ([]store.Image, error) {
	name, nameErr := image.ParseName(argument)
	_, byDigest := name.(reference.Digested)
	var looked []string
	for _, engine := range []Origin{Docker, Podman} {
		// Their stores do not keep the manifest that a digest stands for.
		if r.From != engine && (r.From != Anywhere || byDigest) {
			continue
		}
		held, err := findInEngine(ctx, engine, argument)
		if err == nil {
			r.Found(engine)
			return r.readEngine(ctx, held)
		}
		if r.From == engine {
			return nil, err
		}
		if !errors.Is(err, errNotInstalled) {
			looked = append(looked, "\n  "+err.Error())
		}
	}
	if nameErr != nil {
		return nil, fmt.Errorf("there is no such file, and %w", nameErr)
	}
	images, err := r.readRegistry(ctx, name)
	if err != nil && len(looked) > 0 {
		return nil, fmt.Errorf("the image could not be had from any of these:%s\n  %w", strings.Join(looked, ""), err)
	}
	return images, err
}

// name gives each image its final name, in full.
func (r *Reader) name(images []store.Image) ([]store.Image, error) {
	if r.Tag != "" {
		if slices.ContainsFunc(images, func(i store.Image) bool { return i.ID != images[0].ID }) {
			return nil, errors.New("--tag names one image, and this holds several")
		}
		images = images[:1]
		images[0].Name = r.Tag
	}
	for i, staged := range images {
		if staged.Name == "" {
			return nil, errors.New("the image has no name: give it one with --tag")
		}
		name, err := image.ParseName(staged.Name)
		if err != nil {
			return nil, fmt.Errorf("%w: give another with --tag", err)
		}
		if byDigest, ok := name.(reference.Digested); ok && byDigest.Digest() != staged.Digest {
			return nil, fmt.Errorf("what would be loaded as %s has the digest %s: name it with --tag", name, staged.Digest)
		}
		if name.String() == image.Pause || name.String() == image.Hello {
			return nil, fmt.Errorf("%s is built in: give another name with --tag", name)
		}
		images[i].Name = name.String()
	}
	return images, nil
}

// nameOfPath is the repository for an image that comes without one: app for out/app.tar.gz.
func nameOfPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	name := strings.ToLower(filepath.Base(path))
	for _, suffix := range []string{".gz", ".bz2", ".xz", ".zst", ".tgz", ".tar", ".oci"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

// meter reports progress, and stops when its context ends.
type meter struct {
	ctx      context.Context
	reader   io.Reader
	progress func(int)
}

func (m meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.reader.Read(p)
	m.progress(n)
	return n, err
}
