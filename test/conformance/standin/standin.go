// Package standin makes images that take the place of those in upstream's
// suites, from this machine's programs, since tests have no registry.
package standin

import (
	"fmt"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	upstream "k8s.io/kubernetes/test/utils/image"
)

// Write makes an OCI layout in dir that holds the images under upstream's names.
// The layers are not compressed, which makes this too quick to be worth a cache.
func Write(dir, bin string, images []upstream.ImageID) error {
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	recipes, made := recipes(bin), map[*part]v1.Layer{}
	for _, id := range images {
		name := upstream.GetE2EImage(id)
		image, err := recipes[id].image(name, made)
		if err == nil {
			err = folder.AppendImage(image, layout.WithAnnotations(map[string]string{ocispec.AnnotationRefName: name}))
		}
		if err != nil {
			return fmt.Errorf("make %s: %w", name, err)
		}
	}
	return nil
}

// image takes shared layers from made, and adds its own to it.
func (r recipe) image(name string, made map[*part]v1.Layer) (v1.Image, error) {
	var layers []v1.Layer
	for _, part := range r.layers {
		if made[part] == nil {
			files := newLayer()
			part.fill(files)
			archive, err := files.archive()
			if err != nil {
				return nil, err
			}
			made[part] = static.NewLayer(archive, types.OCIUncompressedLayer)
		}
		layers = append(layers, made[part])
	}
	r.config.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	// This also gives two versions of one recipe different IDs, as specs that change an image expect.
	r.config.Labels = map[string]string{"dev.raftup.stands-in-for": name}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: r.config})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layers...)
}
