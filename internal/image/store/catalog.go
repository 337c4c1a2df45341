package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
)

// Image is one name of a loaded image.
type Image struct {
	image.Pin
	Platform string `json:"platform"`
	// Size is the sum of Blobs' sizes.
	Size   int64     `json:"size"`
	Loaded time.Time `json:"loaded"`
	// Nodes is empty for all nodes, those added later too.
	Nodes []string `json:"nodes,omitempty"`
	// Blobs are the indexes, manifest, configuration and layers.
	Blobs []digest.Digest `json:"blobs"`
}

// Catalog lists loaded images, oldest first. A name can appear once for all
// nodes, and after that for particular nodes, which then have that image instead.
type Catalog []Image

// With returns the catalog after loading images.
func (c Catalog) With(images ...Image) Catalog {
	for _, added := range images {
		c = c.with(added)
	}
	return c
}

func (c Catalog) with(added Image) Catalog {
	var result Catalog
	for _, old := range c {
		if old.Name == added.Name {
			if len(added.Nodes) == 0 {
				continue
			}
			if len(old.Nodes) > 0 {
				old.Nodes = slices.DeleteFunc(slices.Clone(old.Nodes), added.isFor)
				if len(old.Nodes) == 0 {
					continue
				}
			}
		}
		result = append(result, old)
	}
	return append(result, added)
}

// Without returns the catalog after removing a name.
func (c Catalog) Without(name string) Catalog {
	return slices.DeleteFunc(slices.Clone(c), func(loaded Image) bool { return loaded.Name == name })
}

// Unload returns the catalog after removing names, each of which it must have.
func (c Catalog) Unload(names []string) (Catalog, error) {
	after := c
	for _, name := range names {
		if len(c.Named(name)) == 0 {
			return nil, fmt.Errorf("no image named %s is loaded: see `raftup image list`", name)
		}
		after = after.Without(name)
	}
	return after, nil
}

// Named returns the images of one name.
func (c Catalog) Named(name string) Catalog {
	return slices.DeleteFunc(slices.Clone(c), func(loaded Image) bool { return loaded.Name != name })
}

// Blobs returns those of all the images, each once.
func (c Catalog) Blobs() (blobs []digest.Digest) {
	for _, loaded := range c {
		blobs = append(blobs, loaded.Blobs...)
	}
	slices.Sort(blobs)
	return slices.Compact(blobs)
}

// Pins returns what a node must hold, each name once.
func (c Catalog) Pins(node string) []image.Pin {
	var pins []image.Pin
	position := map[string]int{}
	for _, loaded := range c {
		if !loaded.isFor(node) {
			continue
		}
		if i, seen := position[loaded.Name]; seen {
			pins[i] = loaded.Pin
		} else {
			position[loaded.Name] = len(pins)
			pins = append(pins, loaded.Pin)
		}
	}
	return pins
}

func (i Image) isFor(node string) bool { return len(i.Nodes) == 0 || slices.Contains(i.Nodes, node) }
