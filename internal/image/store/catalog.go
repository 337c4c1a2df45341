package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
)

// Image is one name of a loaded image.
type Image struct {
	image.Pin
	Platform string `json:"platform"`
	// IDs has the image's ID for each architecture that it was loaded for. Without any, it is for every node, whatever that has.
	IDs map[string]digest.Digest `json:"ids,omitempty"`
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
		if rest := old.beyond(added); old.Name == added.Name && len(rest) > 0 {
			// The nodes that cannot run the new image keep the old one.
			if len(added.Nodes) == 0 {
				old.IDs, old.Platform = rest, "linux/"+strings.Join(slices.Sorted(maps.Keys(rest)), ",linux/")
			}
		} else if old.Name == added.Name {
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

// beyond returns an image's IDs for the architectures that another cannot run on.
func (i Image) beyond(other Image) map[string]digest.Digest {
	rest := maps.Clone(i.IDs)
	maps.DeleteFunc(rest, func(architecture string, _ digest.Digest) bool {
		_, runs := other.PinOn(architecture)
		return runs
	})
	return rest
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

// Pins returns what a node must hold, each name once. Its architecture is empty if it is not known.
func (c Catalog) Pins(node, architecture string) []image.Pin {
	var pins []image.Pin
	position := map[string]int{}
	for _, loaded := range c {
		pin, runs := loaded.PinOn(architecture)
		if !runs || !loaded.isFor(node) {
			continue
		}
		if i, seen := position[loaded.Name]; seen {
			pins[i] = pin
		} else {
			position[loaded.Name] = len(pins)
			pins = append(pins, pin)
		}
	}
	return pins
}

func (i Image) isFor(node string) bool { return len(i.Nodes) == 0 || slices.Contains(i.Nodes, node) }

// PinOn reports whether the image runs on an architecture, which is empty if it is not known.
func (i Image) PinOn(architecture string) (pin image.Pin, runs bool) {
	if pin = i.Pin; architecture == "" || len(i.IDs) == 0 {
		return pin, true
	}
	pin.ID, runs = i.IDs[architecture]
	return pin, runs
}
