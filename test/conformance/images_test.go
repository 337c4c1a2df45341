package conformance

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	upstream "k8s.io/kubernetes/test/utils/image"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/harness"
)

// loadImages stands in for the suite's images, since tests have no registry.
// Of all but agnhost, the storage specs only use the shell and its tools.
func loadImages(t *testing.T, cluster *harness.Cluster) {
	busybox, err := harness.BusyboxImage()
	harness.Must(t, err)
	agnhost := withFiles(t, busybox, imagetest.Files{"agnhost": read(t, built("agnhost"))})
	agnhost, err = mutate.Config(agnhost, v1.Config{Env: []string{"PATH=/bin:/"}, Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}})
	harness.Must(t, err)
	pause, err := mutate.Config(busybox, v1.Config{Entrypoint: []string{"/bin/sh", "-c", harness.Idle}, Env: []string{"PATH=/bin"}})
	harness.Must(t, err)

	images := map[name.Reference]v1.Image{}
	for id, image := range map[upstream.ImageID]v1.Image{
		upstream.Agnhost: agnhost, upstream.Pause: pause, upstream.BusyBox: busybox, upstream.Nginx: busybox,
		upstream.GlibcDnsTesting: withFiles(t, busybox, gnuDD(t)),
	} {
		reference, err := name.ParseReference(upstream.GetE2EImage(id))
		harness.Must(t, err)
		images[reference] = image
	}
	archive := filepath.Join(harness.Scratch(), "suite.tar")
	harness.Must(t, tarball.MultiRefWriteToFile(archive, images))
	cluster.Raftup("load-image", archive).OK(t)
}

// gnuDD returns this machine's dd with its libraries. Busybox's lacks a flag that one spec uses.
func gnuDD(t *testing.T) imagetest.Files {
	dd, err := exec.LookPath("dd")
	harness.Must(t, err)
	// Busybox's shell would prefer its own dd to one on the PATH.
	files := imagetest.Files{"bin/dd": read(t, dd), "bin/sh": read(t, "/bin/sh")}
	for word := range strings.FieldsSeq(harness.Run(exec.Command("ldd", dd, "/bin/sh")).OK(t)) {
		if strings.HasPrefix(word, "/") && strings.Contains(word, ".so") {
			files[word[1:]] = read(t, word)
		}
	}
	return files
}

func withFiles(t *testing.T, image v1.Image, files imagetest.Files) v1.Image {
	archive := files.Tar()
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil })
	harness.Must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	harness.Must(t, err)
	return image
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return data
}
