package harness

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Busybox is an image made from this machine's static busybox, since tests have no registry to pull from.
const Busybox = "raftup.test/busybox:1"

// BusyboxImage makes that image, for tests that add layers or give it other names.
var BusyboxImage = sync.OnceValues(func() (v1.Image, error) {
	files, err := busyboxFiles()
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil })
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sh"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
})

var busyboxArchive = sync.OnceValues(func() (string, error) {
	image, err := BusyboxImage()
	if err != nil {
		return "", err
	}
	path := filepath.Join(Scratch(), "busybox.tar")
	return path, tarball.WriteToFile(path, name.MustParseReference(Busybox), image)
})

func busyboxFiles() ([]byte, error) {
	list := exec.Command("busybox", "--list")
	applets, err := list.Output()
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(list.Path)
	if err != nil {
		return nil, err
	}
	type file struct {
		tar.Header
		content []byte
	}
	files := []file{
		{Header: tar.Header{Name: "bin/", Mode: 0o755}},
		{Header: tar.Header{Name: "tmp/", Mode: 0o1777}},
		{tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))}, program},
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, file{Header: tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}})
		}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range files {
		if err := writer.WriteHeader(&file.Header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.content); err != nil {
			return nil, err
		}
	}
	err = writer.Close()
	return archive.Bytes(), err
}
